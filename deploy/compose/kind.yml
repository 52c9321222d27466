# Puts the collector on the network of kind's clusters.
services:
  collector:
    networks: [default, kind]

networks:
  kind:
    external: true
