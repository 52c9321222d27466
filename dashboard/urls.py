"""Every route. All of them are public names."""

from django.urls import path

from dashboard import probes

urlpatterns = [
    path("healthz", probes.healthz),
]
