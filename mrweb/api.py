"""The root of /api/v1: who may call it, what is mounted, and the one shape of its errors."""

from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.exceptions import (
    PermissionDenied,
    RequestDataTooBig,
    TooManyFilesSent,
    ValidationError,
)
from django.http import HttpRequest, HttpResponse, UnreadablePostError
from ninja import Field, NinjaAPI, Schema, Swagger, errors
from ninja.openapi.schema import OpenAPISchema

from engine import OutputError, WorkflowError
from mrweb.accounts.auth import SessionAuth, TokenAuth
from mrweb.middleware import too_large

ERRORS = {
    400: "The request can't be read",
    401: "No token, or one that is wrong, expired or revoked",
    403: "Your role or a read-only token doesn't allow it",
    404: "No such thing",
    413: "The body is too large",
    422: "A value or the workflow is invalid",
    "default": "Any other error, such as 409 for what the thing's present state doesn't allow",
}


class Error(Schema):
    detail: str = Field(description="What is wrong, for people.")
    problems: list[dict[str, Any]] = Field(
        [], description="Of an invalid workflow: each one's `path`, `where` and `message`."
    )


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """Declares the errors, which the handlers below make for every operation alike."""
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"]["Error"] = Error.model_json_schema()
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
        for path in schema["paths"].values():
            for operation in path.values():
                for status, text in ERRORS.items():
                    if status != 413 or "requestBody" in operation:
                        answer = {"description": text, "content": content}
                        operation["responses"].setdefault(status, answer)
        return schema


api = Api(
    title="mrweb",
    version="1",
    description="Send a personal token, made on your account page, as `Authorization: Bearer …`.",
    docs=Swagger({"deepLinking": False}),  # its links sit inside buttons, out of a keyboard's reach
    urls_namespace="api",
    auth=[TokenAuth(), SessionAuth()],
)

for _app in ("connections", "datasets", "workflows", "runs", "alerts"):
    _module = import_module(f"mrweb.{_app}.api")
    for _prefix, _router in {_app: _module.router, **getattr(_module, "routers", {})}.items():
        api.add_router(f"/{_prefix}", _router)


def _error(request: HttpRequest, status: int, detail: str, **more: object) -> HttpResponse:
    return api.create_response(request, {"detail": detail, **more}, status=status)


@api.exception_handler(WorkflowError)
def _invalid_workflow(request: HttpRequest, error: WorkflowError) -> HttpResponse:
    problems = [problem.as_json() for problem in error.problems]
    return _error(request, 422, "\n".join(map(str, error.problems)), problems=problems)


@api.exception_handler(OutputError)
def _unfit_output(request: HttpRequest, error: OutputError) -> HttpResponse:
    return _error(request, 422, str(error))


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


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    return too_large(request)


@api.exception_handler(TooManyFilesSent)
def _too_many_files(request: HttpRequest, error: TooManyFilesSent) -> HttpResponse:
    most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
    return _error(request, 413, f"One upload takes up to {most:,} files. Add the rest afterwards.")


@api.exception_handler(UnreadablePostError)
def _cut_short(request: HttpRequest, error: UnreadablePostError) -> HttpResponse:
    return _error(request, 400, "The body stopped before its end, and nothing was stored.")
