"""The REST API, the probes and `/metrics`."""
