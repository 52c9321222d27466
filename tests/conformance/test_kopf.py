from functools import partial

import pytest

from tests.conformance import stories
from tests.conformance.operators import KopfOperator

pytestmark = [pytest.mark.conformance, pytest.mark.timeout(1200)]


def test_a_handler_that_keeps_failing_is_one_error_loop(watch):
    faulty, fixed = watch(stories.start_with_objects, KopfOperator, partial(KopfOperator, fixed=True), sources=["logs"])

    finding = faulty.settled_findings("error-loop")["error-loop"]
    assert (finding["controller"], finding["objectCount"]) == ("provision", 3)
    assert "the store refused" in finding["summary"]
    assert "s3cr3t" not in str(finding)
    assert fixed.findings() == []
    assert fixed.counted() == fixed.operator.reconciles == 3
