import json
from collections.abc import Callable
from http import HTTPStatus

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from mrweb.sizes import size

Handler = Callable[[HttpRequest], HttpResponse]

API = "/api/v1/"
BODY_LIMIT = "mrweb.body_limit"  # a key of request.META: the most bytes that may be read
STRANGERS_BODY = 64_000
API_ERRORS = {
    400: "The request can't be read. Check its body, and that its host is the one in MRWEB_URL.",
    404: f"There is no such address. {API}docs lists them.",
    405: "This address doesn't take that method. The Allow header lists those that it does.",
    500: "The server failed. Its log has the reason, for an admin.",
}

POLICY = "; ".join(
    [
        "default-src 'self'",
        "style-src 'self' 'unsafe-inline'",  # the code editor and the canvas write styles
        "img-src 'self' data:",
        "object-src 'none'",
        "base-uri 'none'",
        "form-action 'self'",
        "frame-ancestors 'none'",
    ]
)


def content_security_policy(get_response: Handler) -> Handler:
    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return respond


def refuse_nul(get_response: Handler) -> Handler:
    """Neither PostgreSQL nor a file name can hold the character, so no address needs it."""

    def respond(request: HttpRequest) -> HttpResponse:
        if "%00" in request.get_full_path():
            return JsonResponse({"detail": "The address holds a NUL character."}, status=400)
        return get_response(request)

    return respond


def head_as_get(get_response: Handler) -> Handler:
    """Whatever answers GET answers HEAD, with the same headers. The server leaves out the body."""

    def respond(request: HttpRequest) -> HttpResponse:
        if request.method == "HEAD":
            request.method = "GET"
        response = get_response(request)
        if "GET" in (allowed := response.get("Allow", "")) and "HEAD" not in allowed:
            response["Allow"] = f"{allowed}, HEAD"
        return response

    return respond


def api_errors_as_json(get_response: Handler) -> Handler:
    """Gives the API's one shape to the errors that Django makes before or after an operation."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        status, is_json = response.status_code, "json" in response.get("Content-Type", "")
        if not request.path.startswith(API) or status < 400:
            return response
        if request.method == "GET" and request.headers.get("Accept", "").startswith("text/html"):
            return _error_page(request, response)
        if not is_json:
            detail = API_ERRORS.get(status, f"{HTTPStatus(status).phrase}.")
            response.content = json.dumps({"detail": detail})
            response["Content-Type"] = "application/json"
            response["Content-Length"] = len(response.content)
        return response

    return respond


def _error_page(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """For a person who followed a link into the API, such as a download's."""
    status, detail = response.status_code, "There is nothing here. It may have been deleted."
    if status == HTTPStatus.UNAUTHORIZED:
        return redirect_to_login(request.get_full_path())
    if status != HTTPStatus.NOT_FOUND:
        is_json = "json" in response.get("Content-Type", "")
        detail = json.loads(response.content)["detail"] if is_json else API_ERRORS.get(status, "")
    context = {"title": HTTPStatus(status).phrase.capitalize(), "detail": detail}
    return render(request, "runs/unavailable.html", context, status=status)


class BodyLimit(MiddlewareMixin):
    """Refuses a body that is too large for its address, before any of it is read.

    Only the API's operations take uploads, and they know the sender before they read. So do
    pages behind the gate. What is open to strangers takes no more than a sign-in form.
    """

    def process_view(self, request: HttpRequest, view: object, *_: object) -> HttpResponse | None:
        limit = min(settings.DATA_UPLOAD_MAX_MEMORY_SIZE, settings.MAX_UPLOAD)
        in_api = request.path.startswith(API)
        operation = in_api and getattr(view, "csrf_exempt", False)
        if operation and request.content_type == "multipart/form-data":
            limit = settings.MAX_UPLOAD
        elif not operation and (in_api or not getattr(view, "login_required", True)):
            limit = STRANGERS_BODY
        request.META[BODY_LIMIT] = limit
        if "Transfer-Encoding" in request.headers:  # the server counts the bytes as they come
            request.META["CONTENT_LENGTH"] = str(limit)
        return too_large(request) if int(request.META.get("CONTENT_LENGTH") or 0) > limit else None


def too_large(request: HttpRequest) -> HttpResponse:
    limit = request.META[BODY_LIMIT]
    detail = f"This address takes up to {size(limit)} in one request."
    if limit == settings.MAX_UPLOAD:
        detail += " Send the files in parts, or ask an admin to raise MRWEB_MAX_UPLOAD."
    if request.path.startswith(API):
        return JsonResponse({"detail": detail}, status=413)
    return render(request, "413.html", {"detail": detail}, status=413)
