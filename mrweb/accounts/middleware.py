from collections.abc import Callable
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from mrweb.accounts import gate


class GateMiddleware(MiddlewareMixin):
    """Puts every page behind the gate. The API passes it in `auth`, where tokens are known."""

    def process_view(
        self,
        request: HttpRequest,
        view_func: Callable[..., HttpResponseBase],
        view_args: tuple[Any, ...],
        view_kwargs: dict[Any, Any],
    ) -> HttpResponseBase | None:
        match = request.resolver_match
        if (match and match.namespace == "api") or not getattr(view_func, "login_required", True):
            return None
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        gate.require(request.user, getattr(view_func, "needed_role", gate.default_role(request)))
        return None
