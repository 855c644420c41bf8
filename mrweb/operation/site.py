from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, URLResolver, path, reverse
from django.utils.decorators import method_decorator

from mrweb import cache


class Site(admin.AdminSite):
    site_header = site_title = "mrweb admin"
    index_title = "Administration"

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """The admin's own form would be a way around the limit on guesses."""
        if not request.user.is_authenticated:
            return redirect_to_login(request.GET.get("next", reverse("admin:index")))
        if not self.has_permission(request):
            raise PermissionDenied("The admin is for staff. Ask an admin to make you one.")
        return redirect("admin:index")

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [path("disk/", self.admin_view(self.disk_use), name="disk"), *super().get_urls()]

    def disk_use(self, request: HttpRequest) -> HttpResponse:
        from mrweb.operation import disk  # the site is made before any model is loaded

        if request.method == "POST":
            if not request.user.is_superuser:
                raise PermissionDenied("Only an admin can clear the cache.")
            cache.shared().clear()
            messages.success(request, "The cache is empty. Each workflow's next run starts afresh.")
            return redirect("admin:disk")
        context = self.each_context(request) | {"title": "Disk use"} | disk.report()
        return render(request, "admin/disk.html", context)
