from django.apps import AppConfig


class AccessApp(AppConfig):
    name = "dashboard.access"
    default_auto_field = "django.db.models.BigAutoField"
