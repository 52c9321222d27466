"""What pages and the API read. Each function makes a fixed number of SQL queries, however much is stored.

`cluster` is always a name, and None is every cluster. `kind` is `Kind` or `Kind.group`.
"""

from history.queries.common import ALL_TIME, BadCursor, Page, Span, paginate
from history.queries.coverage import Coverage, KindCount, census, clusters, coverage, gaps, is_ready, sources
from history.queries.findings import acknowledge, finding, finding_counts, findings, transitions_after
from history.queries.objects import (
    Lane,
    activities,
    children,
    condition_lanes,
    condition_spans,
    convergences,
    get_object,
    namespaces,
    object_ids,
    objects,
    owners,
    workflows,
)
from history.queries.replay import replay
from history.queries.series import (
    BusyObject,
    Comparison,
    ControllerSummary,
    before_and_after,
    cluster_series,
    controller_series,
    controllers,
    edit_times,
    finding_series,
    object_series,
    restart_times,
    top_objects,
)
from history.queries.totals import TimeSeries, Totals
from history.queries.versions import Fold, Version, diff_between, folded_changes, revisions, thinned_ranges, version_at

__all__ = [
    "ALL_TIME", "BadCursor", "BusyObject", "Comparison", "ControllerSummary", "Coverage", "Fold", "KindCount", "Lane",
    "Page", "Span", "TimeSeries", "Totals", "Version", "acknowledge", "activities", "before_and_after", "census",
    "children", "cluster_series", "clusters", "condition_lanes", "condition_spans", "controller_series", "controllers",
    "convergences", "coverage", "diff_between", "edit_times", "finding", "finding_counts", "finding_series", "findings",
    "folded_changes", "gaps", "get_object", "is_ready", "namespaces", "object_ids", "object_series", "objects",
    "owners", "paginate", "replay", "restart_times", "revisions", "sources", "thinned_ranges", "top_objects",
    "transitions_after", "version_at", "workflows",
]  # fmt: skip
