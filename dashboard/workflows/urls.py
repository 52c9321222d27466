from django.urls import path

from dashboard.workflows import views

urlpatterns = [
    path("workflows", views.workflows, name="workflows"),
    path("workflows/<path:cluster>/<slug:id>", views.workflow, name="workflow"),
]
