"""What is done to each operator to bring its fault out. Each returns once there has been the chance."""

import time


def start_with_objects(operator, count=3):
    operator.start()
    for number in range(1, count + 1):
        operator.create(f"{operator.kind.lower()}-{number}")


def restart_with_many_objects(operator, count=60):
    """The first run is without the fault, so that the objects are surely at rest before the restart."""
    operator.process.command.append("--fixed=true")
    start_with_objects(operator, count)
    operator.wait_for_reconciles(2 * count)
    wait_for_rest(operator)
    operator.process.command.pop()
    operator.restart()


def add_a_condition_to_a_list(operator):
    operator.create("account-1")
    accepted = {"type": "Accepted", "status": "True", "reason": "Valid"}
    operator.plane.patch(f"{operator.objects}/account-1/status", {"status": {"conditions": [accepted]}})
    operator.start()
    operator.wait_for_reconciles(2)
    wait_for_rest(operator)


def provide_secrets(operator, suffixes):
    for suffix in suffixes:
        secret = {"metadata": {"name": f"tokenissuer-1-{suffix}"}, "stringData": {"key": "example"}}
        operator.plane.create(f"/api/v1/namespaces/{operator.namespace}/secrets", secret)
    start_with_objects(operator, 1)


def wait_for_rest(operator, seconds=2):
    def is_resting():
        before = operator.reconciles
        time.sleep(seconds)
        return operator.reconciles == before

    operator.wait_for(is_resting)
