"""django-rq's dashboard, for admins only: as it comes, any staff user may empty the queue."""

import functools
import re
from collections.abc import Callable
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import URLPattern
from django_rq.admin import QueueAdmin
from django_rq.models import Dashboard
from redis import RedisError

from mrweb.accounts import gate

View = Callable[..., HttpResponseBase]

# The content security policy forbids inline scripts, and these are not needed: each clickable row
# also holds a link, and admin.js selects all rows, as Django's actions.js fails on these pages.
SCRIPTS = re.compile(
    rb'<script type="text/javascript"( src="[^"]*/actions\.js")?>.*?</script>'
    rb'| onclick="[^"<>]*"|(?<=<tr class=")rq-clickable',
    re.DOTALL,
)

apps.get_app_config("django_rq").verbose_name = "Queue"


@admin.register(Dashboard)
class DashboardAdmin(QueueAdmin):
    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return gate.user_of(request).is_superuser

    def get_urls(self) -> list[URLPattern]:
        patterns: list[URLPattern] = super().get_urls()  # type: ignore[no-untyped-call]
        # The model has no table, so the admin's usual pages for one row can't work.
        own = [p for p in patterns if "<path:object_id>" not in str(p.pattern)]
        for pattern in own:
            pattern.callback = _guarded(pattern.callback)
        return own


def _guarded(view: View) -> View:
    @functools.wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not gate.user_of(request).is_superuser:
            raise PermissionDenied("Only an admin may open the queue.")
        if not settings.REDIS_URL:
            messages.info(request, "There is no Redis, so queued runs wait in the database.")
            return redirect("admin:runs_run_changelist")
        try:
            response = view(request, *args, **kwargs)
        except RedisError:
            messages.error(request, "Redis can't be reached.")
            return redirect("admin:index")
        if isinstance(response, HttpResponse) and "html" in response["Content-Type"]:
            response.content = SCRIPTS.sub(b"", response.content)
        return response

    return guarded
