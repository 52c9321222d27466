import pytest

from tests.support.scenario import Scenario


def grow(*, start, step, writes=10, period=10, prune_every=None, annotations=False):
    scenario, entries = Scenario(), ["x" * start * 1024]
    widget = scenario.create(spec={})
    for n in range(writes + 1):
        entries = entries[:1] if prune_every and n % prune_every == 0 else entries
        entries.append(f"{n}".ljust(step, "y"))
        patch = (
            {"metadata": {"annotations": {"log": "".join(entries)}}} if annotations else {"status": {"log": entries}}
        )
        scenario.write(widget, **patch)
        scenario.wait(period)
    return scenario


@pytest.mark.parametrize(
    ("options", "severity"),
    [
        ({"start": 60, "step": 1000}, "warning"),
        ({"start": 50, "step": 1000}, None),
        ({"start": 70, "step": 1000, "writes": 8}, "warning"),
        ({"start": 70, "step": 1000, "writes": 7}, None),
        ({"start": 70, "step": 1000, "period": 5}, None),
        ({"start": 70, "step": 200}, "warning"),
        ({"start": 70, "step": 160}, None),
        ({"start": 70, "step": 1000, "writes": 40, "prune_every": 6}, None),
        ({"start": 1200, "step": 1000}, "warning"),
        ({"start": 1225, "step": 1000}, "critical"),
        ({"start": 200, "step": 1000, "annotations": True}, "critical"),
    ],
)
def test_growth_that_would_reach_a_limit_within_a_day(options, severity):
    assert grow(**options).verdicts == ([("unbounded-growth", severity)] if severity else [])


def test_it_names_the_field_and_resolves_when_the_growth_stops():
    scenario = grow(start=70, step=1000)
    scenario.wait(900)
    assert [(finding.fields, finding.state) for finding in scenario.findings] == [(["status.log"], "resolved")]
