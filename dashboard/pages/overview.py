"""What is wrong now, how busy the cluster is, and how much of it is seen."""

from collections import Counter

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.census import take_census
from dashboard.page import live_page, parameter
from dashboard.pages.controllers import controller_rows
from dashboard.pages.findings import finding_rows
from dashboard.plots import Backdrop, latest_rate, points_for, restart_marks
from dashboard.sight import sight_of
from history import queries

_FINDINGS, _BUSIEST = 15, 6


@live_page("findings", "objects", "controllers")
def overview(request: HttpRequest) -> HttpResponse:
    cluster = parameter(request, "cluster")
    sight = sight_of(request).only(cluster)
    if cluster and not sight.clusters:
        raise Http404(f"There is no cluster named {cluster}.")
    window = sight.window(request)
    backdrop = Backdrop.of_all(window, sight, cluster)
    backdrop.marks = restart_marks(queries.restart_times(window.span, cluster))
    series = queries.cluster_series(window.span, cluster, points_for(window, 60))
    writes, results = backdrop.writes(series), backdrop.results(series)

    severities: Counter[str] = Counter()
    for (_, _, severity), count in queries.finding_counts(cluster).items():
        severities[severity] += count
    census = take_census(cluster)
    # A recording is over, so what came and went in it matters as much as what was left.
    found = queries.findings(cluster=cluster, state=None if sight.is_imported else "open", limit=_FINDINGS)
    context = {
        "sight": sight,
        "names": sight_of(request).names,
        "window": window,
        "rows": finding_rows(found.items, window),
        "has_data": bool(census.counts or found.items or results or (sight.clusters and not sight.impaired)),
        "has_more": bool(found.next),
        "severities": severities,
        "census": census,
        "write_rate": latest_rate(writes.points),
        "reconcile_rate": latest_rate(backdrop.rates(series, lambda totals: totals.reconciles)) if results else None,
        "counted_from": sorted({source for totals in series.buckets for source in totals.sources}),
        "writes": backdrop.chart("Writes", [writes], height=140),
        "reconciles": backdrop.chart("Reconciles", results, height=140) if results else None,
        "controllers": controller_rows(queries.controllers(window.span, cluster)[:_BUSIEST], window, sight),
        "busiest": queries.top_objects(window.span, cluster=cluster, limit=_BUSIEST),
    }
    return render(request, "pages/overview.html", context)
