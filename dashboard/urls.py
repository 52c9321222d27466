"""Every route. All of them are public names."""

from django.urls import include, path

from dashboard.pages import alerts, controllers, finding, findings, objects, overview, rules, sources
from dashboard.pages.object import manifest, object_

urlpatterns = [
    path("", overview.overview),
    path("findings", findings.findings),
    path("findings/<slug:id>", finding.finding),
    path("findings/<slug:id>/report.md", finding.report),
    path("findings/<slug:id>/recording.jsonl", finding.recording),
    path("findings/<slug:id>/acknowledge", finding.acknowledge),
    path("controllers", controllers.controllers),
    path("controllers/<int:id>", controllers.controller),
    path("objects", objects.objects),
    path("objects/named", objects.named),
    path("objects/<int:id>", object_),
    path("objects/<int:id>/manifest.yaml", manifest),
    path("alerts", alerts.alerts),
    path("alerts/test", alerts.send_test),
    path("alerts/deliveries/<int:id>/retry", alerts.send_again),
    path("alerts/silences", alerts.create_silence),
    path("alerts/silences/<int:id>/end", alerts.end_silence),
    path("sources", sources.sources),
    path("rules/<slug:name>", rules.rule),
    path("search", objects.search),
    path("", include("dashboard.workflows.urls")),
    path("", include("dashboard.api.urls")),
    path("", include("dashboard.access.urls")),
]

handler404 = "dashboard.page.not_found"
