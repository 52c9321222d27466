"""Plays a recording with a restart or a gap in it, and says how the findings differ from an uninterrupted run's."""

import random
from collections import defaultdict
from contextlib import nullcontext
from typing import NamedTuple
from unittest import mock

from msgspec.structs import replace

from diagnosis.engine import Engine
from diagnosis.findings.model import SEVERITY_RANK, FindingEvent
from diagnosis.kube.objects import ObjectKey
from diagnosis.observations.base import End, SourceStatus, Tick
from diagnosis.observations.cluster import (
    FirstListingDone,
    ListStarted,
    ObjectSeen,
    ResumePoint,
    Synced,
    WatchEnded,
    WatchLost,
)
from diagnosis.rules.base import repeat_period

AFTERMATH = 3 * 3600.0  # of silence after the recording, in which every timer runs out
SLACK = 20.0  # rules are assessed every few seconds, and more seldom in a long silence
TOTALS = ("writes", "turns", "count", "created", "deleted", "reconciles")
_OF_THE_WATCH = (ObjectSeen, ListStarted, Synced, WatchLost, WatchEnded, ResumePoint, FirstListingDone)


class Interruption(NamedTuple):
    start: float
    seconds: float
    relists: bool  # the watch has expired, so a list takes the place of the missed events
    forgets: bool = False  # a restart replays next to nothing, as for a fault that is older than the replay

    @property
    def end(self):
        return self.start + self.seconds


def as_watched(observations):
    """As a live collector would deliver them: with resume points, and with no end."""
    watched = []
    for observation in observations:
        if type(observation) is not End:
            watched.append(observation)
        if type(observation) is Synced:
            watched.append(ResumePoint(observation.time, observation.kind, observation.namespace, "v1", "1"))
    return watched


def random_interruption(observations, seed, seconds):
    """Anywhere from the end of the first listing to two minutes after the last observation."""
    chance = random.Random(seed)
    listed_at = next((each.time for each in observations if type(each) is Synced), observations[0].time)
    start = chance.uniform(listed_at + 1, observations[-1].time + 120)
    length, relists = chance.choice(seconds), chance.random() < 0.3
    return Interruption(start, length, relists, forgets=bool(length) and chance.random() < 0.5)


class Run:
    """Collects the finding events of one or more engines."""

    def __init__(self, config):
        self.engine, self.events = Engine("test", config, for_history=True), []

    def feed(self, observations):
        for observation in observations:
            self.engine.observe(observation)
            self.collect(self.engine.drain())

    def collect(self, outputs):
        assert not [each for each in outputs if type(each) is SourceStatus and each.source == "engine"]
        self.events += [each for each in outputs if type(each) is FindingEvent]


def uninterrupted(observations, config, interruption):
    before, missed, after = split(observations, interruption)
    run = Run(config)
    run.feed([*before, *missed, *after])
    return run.events


def with_gap(observations, config, interruption):
    """The API server is away. Logs and metrics go on."""
    before, missed, after = split(observations, interruption)
    run = Run(config)
    run.feed(before)
    run.feed(WatchLost(interruption.start, *watch, "connection refused") for watch in _watches(before))
    run.feed(each for each in missed if not isinstance(each, _OF_THE_WATCH))
    run.feed([*_caught_up(before, missed, interruption), *after])
    return run.events


def with_restart(observations, config, interruption, *, orderly):
    """Through the database. Without `orderly`, the process is killed just after a commit."""
    from history.queries import transitions_after
    from loopscope.pipeline import Pipeline

    before, missed, after = split(observations, interruption)
    first = Pipeline("test", config)
    first.restore(before[0].time)
    for observation in before:
        first.feed([observation])
        if first.is_full:
            first.commit()
    first.finish() if orderly else first.commit()
    stored = [FindingEvent(each.time, each.type, each.finding, ()) for each in transitions_after(0, limit=10_000)]
    stored += [
        FindingEvent(interruption.start, "updated", each.finding, ()) for each in first.cluster.storedfinding_set.all()
    ]

    second, run = Pipeline("test", config), Run(config)
    with mock.patch("history.restore.REPLAY_SECONDS", 5.0) if interruption.forgets else nullcontext():
        second.restore(interruption.end)
    run.engine, run.events = second.engine, stored
    statuses = {(each.source, each.name): each for each in (*before, *missed) if type(each) is SourceStatus}
    run.feed(replace(each, time=interruption.end) for each in statuses.values())
    run.feed([*_caught_up(before, missed, interruption), FirstListingDone(interruption.end), *after])
    return run.events


def split(observations, interruption):
    """Those before, during and after it, in their order. A line of a log can be older than the one before it."""
    parts, reached = ([], [], []), 0.0
    for observation in observations:
        reached = max(reached, observation.time)
        parts[(reached > interruption.start) + (reached > interruption.end)].append(observation)
    before, missed, after = parts
    return [*before, Tick(interruption.start)], [*missed, Tick(interruption.end)], [*after, Tick(reached + AFTERMATH)]


def _watches(observations):
    last = {(each.kind, each.namespace): each for each in observations if isinstance(each, Synced | WatchEnded)}
    return [watch for watch, each in last.items() if type(each) is Synced]


def _caught_up(before, missed, interruption):
    now, known = interruption.end, _watches(before)
    if interruption.relists:
        yield from (ListStarted(now, *watch) for watch in known)
        latest = {ObjectKey.of(each.object): each for each in (*before, *missed) if type(each) is ObjectSeen}
        yield from (
            replace(each, time=now, event="ADDED", listed=True) for each in latest.values() if each.event != "DELETED"
        )
    else:
        # A kind that appeared meanwhile has to be listed.
        kinds = {kind for kind, _ in known}
        for each in missed:
            if type(each) is ObjectSeen:
                yield replace(each, time=now, listed=each.listed or ObjectKey.of(each.object).group_kind not in kinds)
    yield from (Synced(now, *watch) for watch in _watches([*before, *missed]))


def differences(expected, found, interruption):
    """What the interruption opened, resolved, escalated, re-dated or lost, in words."""
    effects = {effect["id"] for event in expected for effect in event.finding.effects}
    causes = {(each["rule"], str(each["objects"])): event for event in expected for each in event.finding.effects}
    expected, found = _by_finding(expected), _by_finding(found)
    for identity in expected | found:
        finding = (expected.get(identity) or found[identity])[-1].finding
        # Logs go on while the watch cannot show the cause that their errors would have been listed under.
        is_unexplained = identity in effects and finding.evidence.get("source") == "logs" and interruption.seconds
        if is_unexplained or _is_fleeting(finding, interruption):
            continue
        # An effect that outlasts its cause opens when that resolves, and so may be as late as that is.
        cause = causes.get((finding.rule, str(finding.objects)))
        delay = _allowance(cause, interruption) if cause else 0.0
        for problem in (
            *_compare_transitions(expected.get(identity, []), found.get(identity, []), interruption, delay),
            *_compare_descriptions(expected.get(identity, []), found.get(identity, []), interruption),
        ):
            yield f"{finding.rule} {problem}: {finding.summary}"


def _is_fleeting(finding, interruption):
    """Advice on a fault that was over between two assessments depends on when in the second those fall."""
    return finding.severity == "info" and interruption.end + SLACK < finding.last_seen_at <= finding.opened_at


def _by_finding(events):
    grouped = defaultdict(list)
    for event in events:
        grouped[event.finding.id].append(event)
    return dict(grouped)


def _compare_transitions(expected, found, interruption, delay):
    """Nothing may come that would not have, nor sooner. What was to follow may be later, by the time not watched and
    the time that the rule takes to see the fault again. It may be missing only if its evidence was missed."""

    def story(events):
        return [f"{each.type} at {each.time - interruption.start:+.0f} s" for each in events]

    should, did = ([each for each in events if each.type != "updated"] for events in (expected, found))
    was_open = [each.type for each in should if each.time <= interruption.start][-1:] in (["opened"], ["escalated"])
    remaining = iter(should)
    matches = [next((other for other in remaining if _is_like(each, other)), None) for each in did]
    is_sound = None not in matches
    if is_sound and not interruption.seconds:
        is_sound = len(did) == len(should)
    elif is_sound and was_open and interruption.forgets and did[-1].finding.state == "open":
        is_sound = did[-1].finding.controller is not None or should[-1].finding.state == "open"  # never heard again
        was_open = False
    elif is_sound and was_open:
        is_sound = did[-1].finding.state == should[-1].finding.state
    if is_sound and (not interruption.seconds or was_open):
        last = did[-1] if did else None
        pairs = [(last, should[-1])] if last and interruption.seconds else zip(did, should, strict=True)
        is_sound = all(ours.time <= theirs.time + delay + _allowance(theirs, interruption) for ours, theirs in pairs)
    if not is_sound:
        yield f"had {story(did)} instead of {story(should)}"


def _is_like(ours, theirs):
    is_no_worse = SEVERITY_RANK[ours.finding.severity] <= SEVERITY_RANK[theirs.finding.severity]
    # Two episodes may be seen as one, and a first sight of a fault may be of its worse stage.
    is_same_step = ours.type == theirs.type or (ours.type, theirs.type) == ("opened", "escalated")
    return is_same_step and is_no_worse


def _allowance(event, interruption):
    period = repeat_period(event.finding)
    hold = 75 + 7 * period if event.type == "resolved" else 0
    hold = max(2 * hold, 600) if hold and interruption.forgets else hold
    return interruption.seconds + hold + SLACK + abs(event.time - interruption.start) / 25


def _compare_descriptions(expected, found, interruption):
    """Of the episode that was open at the interruption."""
    known = [each.finding for each in found if each.time <= interruption.start]
    if not known or (was := known[-1]).state != "open":
        return
    later, usual = (
        [each for each in events if each.time > interruption.start and each.finding.opened_at == was.opened_at]
        for events in (found, expected)
    )
    resolved = [each.time for each in later[-1:] + usual[-1:] if each.type == "resolved"]
    if (
        len(resolved) == 2
        and resolved[0] < resolved[1] - _allowance(usual[-1], interruption._replace(seconds=0, forgets=False)) / 4
    ):
        yield f"resolved {resolved[1] - resolved[0]:.0f} s early"
    versions = [was, *(each.finding for each in usual)]
    for finding in (each.finding for each in later):
        for key in ("since", "beganWith"):
            if finding.evidence.get(key) not in [each.evidence.get(key) for each in versions]:
                yield f"has {key} {finding.evidence.get(key)} instead of {was.evidence.get(key)}"
                return
        for key in TOTALS:
            counts = [each.evidence[key] for each in versions if type(each.evidence.get(key)) is int]
            # An episode that is held open through the interruption takes in the next, with its count.
            most = max([*counts, *(each.finding.evidence.get(key) or 0 for each in expected if counts)], default=0)
            if counts and not min(counts) <= finding.evidence.get(key, counts[0]) <= 1.1 * most + 2:
                yield f"has {key} {finding.evidence[key]}, outside {min(counts)} to {most}"
                return
        if finding.object_count < min(each.object_count for each in versions):
            yield f"has {finding.object_count} objects instead of {was.object_count}"
            return
        rates = [each.evidence["rate"] for each in versions if each.evidence.get("rate")]
        if rates and finding.evidence.get("rate", 0) > 1.5 * max(rates):
            yield f"has the rate {finding.evidence['rate']} instead of at most {max(rates)}"
            return
