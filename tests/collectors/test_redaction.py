import copy
import json

import pytest

from collectors.redaction import Redactor

CANARY = "c4nary-v4lue"
redactor = Redactor(b"key")


def secret(**more):
    return {"apiVersion": "v1", "kind": "Secret", "data": {"a": CANARY}, **more}


def annotated(name, value):
    return {"metadata": {"annotations": {name: value}}}


@pytest.mark.parametrize(
    "obj",
    [
        secret(),
        secret(stringData={"b": CANARY}),
        secret(**annotated("kubectl.kubernetes.io/last-applied-configuration", json.dumps(secret()))),
        secret(**annotated("example.com/backup", f"was {CANARY}")),
        annotated("kubectl.kubernetes.io/last-applied-configuration", json.dumps({"spec": {"password": CANARY}})),
        {"spec": {"manifests": [secret()]}},
        {"spec": {"db": {"adminPassword": CANARY}}},
        {"spec": {"api-key": CANARY}},
        {"spec": {"clientSecret": {"value": CANARY}}},
        {"spec": {"tokens": [CANARY]}},
        {"spec": {"passwords": {"admin": CANARY}}},
        {"spec": {"env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": CANARY}]}},
        {"spec": {"args": ["--token", CANARY]}},
        {"spec": {"args": [f"--db-password={CANARY}"]}},
        {"spec": {"url": f"postgres://app:{CANARY}@db/shop"}},
        {"data": {"app.yaml": f"db:\n  password: {CANARY}\n"}},
        {"data": {"tls.key": CANARY}},
        {"data": {"id": f"-----BEGIN RSA PRIVATE KEY-----\n{CANARY}\n-----END RSA PRIVATE KEY-----"}},
        {"status": {"message": f'login failed: {{"password":"{CANARY}"}}'}},
        {"status": {"message": f"sent Authorization: Bearer {CANARY}"}},
    ],
)
def test_a_secret_value_becomes_a_hash_that_is_not_hashed_again(obj):
    once = redactor.redact(copy.deepcopy(obj))
    assert CANARY not in json.dumps(once)
    assert redactor.redact(copy.deepcopy(once)) == once
    assert redactor.redact(json.loads(json.dumps(obj).replace(CANARY, "an0ther-v4lue"))) != once
    assert Redactor(b"another key").redact(copy.deepcopy(obj)) != once


@pytest.mark.parametrize(
    "obj",
    [
        {"spec": {"secretName": "db", "passwordFile": "/run/db", "existingSecret": "db", "bypass": "yes"}},
        {"spec": {"passwordSecret": {"name": "db", "key": "password"}, "imagePullSecrets": [{"name": "hub"}]}},
        {"spec": {"env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "db", "key": "token"}}}]}},
        {"spec": {"automountServiceAccountToken": False, "image": "app@sha256:abc", "maxTokens": 4096}},
        {"status": {"message": "cannot get secret: not found"}},
    ],
)
def test_references_and_prose_are_left_alone(obj):
    assert redactor.redact(copy.deepcopy(obj)) == obj
