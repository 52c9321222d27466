"""Findings. `StoredFinding.finding` is the `Finding` itself."""

import time
from collections import Counter
from collections.abc import Collection

from django.db.models import Count, Q

from history.models import Member, StoredFinding, Transition
from history.queries.common import Page, Span, given, paginate


def findings(
    *,
    cluster: str | None = None,
    state: str | None = None,
    severities: Collection[str] | None = None,
    rule: str | None = None,
    kind: str | None = None,
    namespace: str | None = None,
    controller: str | None = None,
    object_id: int | None = None,
    acknowledged: bool | None = None,
    search: str | None = None,
    span: Span | None = None,
    by_urgency: bool = True,
    cursor: str | None = None,
    limit: int = 50,
) -> Page[StoredFinding]:
    """The most urgent first, or else by id, an order in which no finding ever moves between pages."""
    rows = StoredFinding.objects.select_related("cluster").filter(
        given(cluster__name=cluster, state=state, severity__in=severities, rule=rule, controller=controller),
        given(acknowledged_at__isnull=None if acknowledged is None else not acknowledged),
        given(summary__icontains=search) | given(rule__icontains=search),
        given(kind=kind) | given(kind__startswith=kind and f"{kind}."),
    )
    if namespace is not None or object_id is not None:
        members = Member.objects.filter(given(object__namespace=namespace, object__id=object_id))
        rows = rows.filter(id__in=members.values("finding"))
    if span:
        rows = rows.filter(Q(resolved_at=None) | Q(resolved_at__gte=span.start), opened_at__lt=span.end)
    return paginate(rows, ("-urgency", "-opened_at", "-id") if by_urgency else ("id",), cursor, limit)


def finding(finding_id: str) -> StoredFinding | None:
    """Its objects are `objects(finding=id)`, and its earlier openings `.episodes`."""
    return StoredFinding.objects.select_related("cluster").filter(given(id=finding_id)).first()


def finding_counts(cluster: str | None = None) -> Counter[tuple[str, str, str]]:
    """Open findings by cluster, rule and severity."""
    rows = StoredFinding.objects.filter(given(cluster__name=cluster), state="open")
    counted = rows.values_list("cluster__name", "rule", "severity").annotate(count=Count("*"))
    return Counter({(name, rule, severity): count for name, rule, severity, count in counted})


def acknowledge(finding_id: str, by: str | None) -> bool:
    """None takes it back. False when there is no such finding."""
    rows = StoredFinding.objects.filter(given(id=finding_id))
    return bool(rows.update(acknowledged_at=None if by is None else time.time(), acknowledged_by=by or ""))


def transitions_after(cursor: int, limit: int = 500) -> list[Transition]:
    """Pass the id of the last one read, or 0."""
    return list(Transition.objects.filter(id__gt=cursor).order_by("id")[:limit])
