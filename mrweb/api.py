"""The root of /api/v1: who may call it, what is mounted, and the one shape of its errors."""

from importlib import import_module

from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI, Swagger, errors

from engine.errors import WorkflowError
from mrweb.accounts.auth import SessionAuth, TokenAuth

api = NinjaAPI(
    title="mrweb",
    version="1",
    description="Send a personal token, made on your account page, as `Authorization: Bearer …`.",
    docs=Swagger({"deepLinking": False}),  # its links sit inside buttons, out of a keyboard's reach
    urls_namespace="api",
    auth=[TokenAuth(), SessionAuth()],
)

for _app in ("datasets", "workflows", "runs"):
    _module = import_module(f"mrweb.{_app}.api")
    for _prefix, _router in {_app: _module.router, **getattr(_module, "routers", {})}.items():
        api.add_router(f"/{_prefix}", _router)


def _error(request: HttpRequest, status: int, detail: str, **more: object) -> HttpResponse:
    return api.create_response(request, {"detail": detail, **more}, status=status)


@api.exception_handler(WorkflowError)
def _invalid_workflow(request: HttpRequest, error: WorkflowError) -> HttpResponse:
    problems = [{"path": p.path, "where": p.where, "message": p.message} for p in error.problems]
    return _error(request, 422, "\n".join(map(str, error.problems)), problems=problems)


@api.exception_handler(ValidationError)
def _invalid_value(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return _error(request, 422, "\n".join(error.messages))


@api.exception_handler(errors.ValidationError)
def _invalid_request(request: HttpRequest, error: errors.ValidationError) -> HttpResponse:
    faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors)
    return _error(request, 422, "\n".join(faults))


@api.exception_handler(errors.AuthenticationError)
def _unknown_caller(request: HttpRequest, error: errors.AuthenticationError) -> HttpResponse:
    response = _error(
        request, 401, "Sign in, or send a valid token as Authorization: Bearer TOKEN."
    )
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(PermissionDenied)
def _refused(request: HttpRequest, error: PermissionDenied) -> HttpResponse:
    return _error(request, 403, str(error) or "You may not do this.")
