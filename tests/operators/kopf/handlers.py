"""A kopf operator whose handler fails for ever, unless FIXED is set."""

import os
from pathlib import Path

import kopf


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False


@kopf.on.create("kopf.example.com", "v1", "buckets", backoff=2)
def provision(name, **_):
    with Path(os.environ["TALLY"]).open("a") as tally:
        tally.write(".")
    if not os.environ.get("FIXED"):
        raise ConnectionError(f"the store refused {name}: token=s3cr3t-v4lue has expired")
    return {"ready": True}
