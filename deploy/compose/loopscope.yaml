# Loopscope's configuration under Docker Compose. docs/configuration.md lists the keys; all are optional.
externalUrl: http://127.0.0.1:8000
