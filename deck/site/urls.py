from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.templatetags.static import static
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

from deck.site import error_pages, passwords, sign_in
from deck.site.sign_on import views as sign_on
from queues.api import urls as api

urlpatterns: list[URLPattern | URLResolver] = [
    path("login/", sign_in.SignIn.as_view(), name="login"),
    path("sso/", sign_on.begin, name="sign_on"),
    path("sso/callback/", sign_on.callback, name="sign_on_callback"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", passwords.change_password, name="password_change"),
    path("favicon.ico", RedirectView.as_view(url=static("queues/icon.svg"))),
    path("admin/login/", sign_in.admin_sign_in),
    path("admin/password_change/", RedirectView.as_view(pattern_name="password_change")),
    path("admin/", admin.site.urls),
    path("", include("queues.urls")),
]
if settings.URL_PREFIX:
    urlpatterns = [
        path(f"{settings.URL_PREFIX[1:]}/", include(urlpatterns)),
        # Probes and programs that go round the proxy need not know its path.
        path("", include((api.urlpatterns, "queues"), namespace="direct")),
    ]

handler400 = error_pages.bad_request
handler403 = error_pages.forbidden
handler404 = error_pages.not_found
handler500 = error_pages.server_error

admin.site.site_header = admin.site.site_title = "Deck"
admin.site.site_url = f"{settings.URL_PREFIX}/"
admin.site.index_title = "Administration"
