from inspect import unwrap

from django.contrib import admin
from django.urls import include, path
from django.views import defaults
from django.views.generic import RedirectView

from mrweb.api import api
from mrweb.operation.health import health

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="workflows:list"), name="home"),
    path("health", health, name="health"),
    path("accounts/", include("mrweb.accounts.urls")),
    path("datasets/connections/", include("mrweb.connections.urls")),
    path("datasets/", include("mrweb.datasets.urls")),
    path("workflows/", include("mrweb.workflows.urls")),
    path("runs/", include("mrweb.runs.urls")),
    path("alerts/", include("mrweb.alerts.urls")),
    path("api/v1/", api.urls),
    path("admin/", admin.site.urls),
]

# Without their CSRF decorator, which would read the body of the request that they refuse.
handler400 = unwrap(defaults.bad_request)
handler403 = unwrap(defaults.permission_denied)
handler404 = unwrap(defaults.page_not_found)
handler500 = unwrap(defaults.server_error)
