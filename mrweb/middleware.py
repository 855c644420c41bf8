from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse

Handler = Callable[[HttpRequest], HttpResponse]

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
