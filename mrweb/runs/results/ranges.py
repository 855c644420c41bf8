"""Stored bytes over HTTP: with their length, a validator, and any one range (RFC 9110)."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from django.http import HttpRequest, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.utils.cache import get_conditional_response

from engine import Piece


def respond(request: HttpRequest, pieces: Sequence[Piece], media_type: str) -> HttpResponseBase:
    total = sum(piece.length for piece in pieces)
    stamps = [total, *(path.stat().st_mtime_ns for path in dict.fromkeys(p.path for p in pieces))]
    etag = f'"{hashlib.sha256(repr(stamps).encode()).hexdigest()[:32]}"'
    headers = {"ETag": etag, "Accept-Ranges": "bytes"}
    if unchanged := get_conditional_response(request, etag):
        unchanged["ETag"] = etag
        return unchanged
    status, wanted = 200, range(total)
    if (asked := _asked(request, etag, total)) is not None:
        if not asked:
            detail = {"detail": f"The range is outside the file's {total:,} bytes."}
            return JsonResponse(detail, status=416, headers={"Content-Range": f"bytes */{total}"})
        status, wanted = 206, asked
        headers["Content-Range"] = f"bytes {asked[0]}-{asked[-1]}/{total}"
    headers["Content-Length"] = str(len(wanted))
    content = _read(pieces, wanted)
    return StreamingHttpResponse(content, media_type, status=status, headers=headers)


def _asked(request: HttpRequest, etag: str, total: int) -> range | None:
    """None for the whole file, which also answers several ranges, or one that makes no sense."""
    match = re.fullmatch(r"bytes=(\d{0,30})-(\d{0,30})", request.headers.get("Range", ""), re.I)
    current = request.headers.get("If-Range", etag) == etag
    if not (match and any(match.groups()) and current) or request.META["REQUEST_METHOD"] != "GET":
        return None
    first, last = match.groups()
    if not first:
        return range(max(total - int(last), 0), total)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last or total) + 1, total))


def _read(pieces: Sequence[Piece], wanted: range) -> Iterator[bytes]:
    at = 0
    for piece in pieces:
        if wanted.start < at + piece.length and at < wanted.stop:
            yield piece.read()[max(wanted.start - at, 0) : wanted.stop - at]
        at += piece.length
