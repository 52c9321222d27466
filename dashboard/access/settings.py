"""The Django settings that follow from where Loopscope listens and from the `access` section."""

from datetime import timedelta
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from dashboard.config import AccessConfig

_PASSWORD_CHECKS = ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")


def access_settings(config: AccessConfig, host: str, multi_process: bool, external_url: str | None) -> dict[str, Any]:
    """`INSTALLED_APPS` and `MIDDLEWARE` are to be appended; the middleware goes after WhiteNoise."""
    login_required = config.require_login or multi_process or bool(config.oidc) or not is_loopback(host)
    external = urlsplit(external_url or "")
    settings: dict[str, Any] = {
        "LOOPSCOPE_LOGIN_REQUIRED": login_required,
        "INSTALLED_APPS": [
            "django.contrib.auth",
            "django.contrib.contenttypes",
            "django.contrib.sessions",
            "axes",
            "ninja",
            "dashboard.access",
        ],
        "MIDDLEWARE": [
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "dashboard.access.middleware.AccessMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "axes.middleware.AxesMiddleware",
        ],
        # With no login, the Host is all that tells the user's own browser tab from a page that rebound its name to
        # 127.0.0.1. With one, such a page has no cookie, and probes and scrapers come by any address.
        "ALLOWED_HOSTS": ["*"] if login_required else [".localhost", "127.0.0.1", "[::1]", host],
        "CSRF_TRUSTED_ORIGINS": [f"{external.scheme}://{external.netloc}"] if login_required and external_url else [],
        "AUTHENTICATION_BACKENDS": [
            "axes.backends.AxesStandaloneBackend",
            "django.contrib.auth.backends.ModelBackend",
            *(["dashboard.access.oidc.Backend"] if config.oidc else []),
        ],
        "AUTH_PASSWORD_VALIDATORS": [
            {"NAME": f"django.contrib.auth.password_validation.{check}Validator"} for check in _PASSWORD_CHECKS
        ],
        "LOGIN_URL": "/login",
        "LOGIN_REDIRECT_URL": "/",
        "LOGOUT_REDIRECT_URL": "/login",
        # Cookies are shared by all ports of a host, so the usual names would collide with other Django applications.
        "SESSION_COOKIE_NAME": "loopscope_session",
        "CSRF_COOKIE_NAME": "loopscope_csrf",
        "SESSION_COOKIE_AGE": int(config.session_length),
        "AXES_FAILURE_LIMIT": config.failed_logins,
        "AXES_COOLOFF_TIME": timedelta(seconds=config.lockout),
        # Behind a proxy everyone has one address, so locking an address alone would let anyone lock out everyone.
        "AXES_LOCKOUT_PARAMETERS": [["username", "ip_address"]],
        "AXES_LOCKOUT_CALLABLE": "dashboard.access.views.locked_out",
        "AXES_WHITELIST_CALLABLE": "dashboard.access.views.is_unthrottled",
        "AXES_RESET_ON_SUCCESS": True,
        "AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT": False,
        "AXES_DISABLE_ACCESS_LOG": True,
        "AXES_VERBOSE": False,
    }
    if login_required and external.scheme == "https":
        settings |= {
            "SECURE_PROXY_SSL_HEADER": ("HTTP_X_FORWARDED_PROTO", "https"),
            "SECURE_SSL_REDIRECT": True,
            "SECURE_SSL_HOST": external.netloc,
            "SECURE_REDIRECT_EXEMPT": [r"^(healthz|readyz|metrics)$"],
            "SECURE_HSTS_SECONDS": 365 * 86400,
            "SECURE_HSTS_INCLUDE_SUBDOMAINS": True,
            "SECURE_HSTS_PRELOAD": True,
            "SESSION_COOKIE_SECURE": True,
            "CSRF_COOKIE_SECURE": True,
        }
    return settings


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
