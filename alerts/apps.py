from django.apps import AppConfig


class AlertsApp(AppConfig):
    name = "alerts"
    default_auto_field = "django.db.models.BigAutoField"
