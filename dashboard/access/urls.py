from django.contrib.auth.views import LogoutView
from django.urls import path

from dashboard.access import views

urlpatterns = [
    path("login", views.Login.as_view(), name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("oidc/login", views.single_sign_on, {"step": "begin"}, name="oidc_authentication_init"),
    path("oidc/callback", views.single_sign_on, {"step": "finish"}, name="oidc_authentication_callback"),
]
