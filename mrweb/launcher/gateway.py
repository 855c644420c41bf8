"""The gateway from uvicorn (ASGI) to Django (WSGI), which streams bodies both ways.

Django's own ASGI handler spools a whole body before it knows the sender, and the stock adapters
either do the same or miss that a client has left, and so take half an upload for a whole one.
"""

import asyncio
import re
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.core.exceptions import RequestDataTooBig

from mrweb import turns
from mrweb.middleware import BODY_LIMIT

CONNECTIONS = 1000
STALL_SECONDS = 300
LINGER_SECONDS = 2


class Body:
    """`wsgi.input`. Nothing is taken from the client, or invited by `100 Continue`, until Django
    reads it. A body that is cut short raises, and never just ends."""

    def __init__(self, environ: WSGIEnvironment, receive: Any) -> None:
        self.pending = int(environ["CONTENT_LENGTH"]) > 0
        self._environ, self._receive = environ, receive
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._received = 0

    def read(self, size: int) -> bytes:
        if self.pending and len(self._buffer) < size:
            with turns.given_up():
                asyncio.run_coroutine_threadsafe(self._fill(size), self._loop).result()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def readline(self, size: int) -> bytes:
        line, end, rest = self.read(size).partition(b"\n")
        self._buffer[:0] = rest
        return line + end

    async def _fill(self, size: int) -> None:
        while self.pending and len(self._buffer) < size:
            async with asyncio.timeout(STALL_SECONDS):
                message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ConnectionResetError("The client left before its request was whole.")
            self._received += len(message["body"])
            if self._received > self._environ.get(BODY_LIMIT, 0):
                raise RequestDataTooBig
            self._buffer += message["body"]
            self.pending = message["more_body"]


class Gateway:
    """Only a request that is inside Django holds a thread. A download takes one for each piece."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        self._threads = ThreadPoolExecutor(CONNECTIONS, "request")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        in_thread = asyncio.get_running_loop().run_in_executor
        environ = _environ(scope)
        body = Body(environ, receive)
        environ["wsgi.input"] = body
        start, content = await in_thread(self._threads, self._respond, environ)
        try:
            if body.pending:
                start["headers"].append((b"connection", b"close"))
            await send(start)
            left = asyncio.create_task(_discard(receive, until_whole=body.pending))
            pieces = iter(() if scope["method"] == "HEAD" else content)
            while (piece := await in_thread(self._threads, next, pieces, None)) is not None:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
                if left.done() and left.result():
                    return
            if body.pending:  # closing on a client that is still sending would lose it the answer
                with suppress(TimeoutError):
                    await asyncio.wait_for(left, LINGER_SECONDS)
            await send({"type": "http.response.body"})
        finally:
            await in_thread(self._threads, getattr(content, "close", lambda: None))
            environ.clear()  # it and the body refer to each other

    def _respond(self, environ: WSGIEnvironment) -> tuple[dict[str, Any], Iterable[bytes]]:
        start: dict[str, Any] = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]], *_: object) -> Any:
            start["status"] = int(status[:3])
            start["headers"] = [(k.encode(), v.strip().encode("latin-1")) for k, v in headers]

        with turns.taken():
            return start, self._application(environ, start_response)


async def _discard(receive: Any, *, until_whole: bool) -> bool:
    """Drops what else the client sends. Returns whether it has left."""
    while (message := await receive())["type"] != "http.disconnect":
        if until_whole and not message["more_body"]:
            return False
    return True


def _environ(scope: Any) -> WSGIEnvironment:
    path = re.sub(rb"^https?://[^/]*", b"", scope["raw_path"])
    environ = {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": (scope["client"] or [""])[0],
        "CONTENT_LENGTH": "0",
        "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr,
    }
    for name, value in scope["headers"]:
        if b"_" in name:  # it could pass for a header that the proxy sets
            continue
        key, text = name.decode().upper().replace("-", "_"), value.decode("latin-1")
        if key in ("CONTENT_LENGTH", "CONTENT_TYPE"):
            environ[key] = text
        elif (key := f"HTTP_{key}") in environ:
            environ[key] += ("; " if key == "HTTP_COOKIE" else ",") + text
        else:
            environ[key] = text
    if "HTTP_TRANSFER_ENCODING" in environ:  # Django reads no further than a declared length
        environ["CONTENT_LENGTH"] = str(sys.maxsize)
    if settings.BEHIND_TLS and (forwarded := environ.get("HTTP_X_FORWARDED_FOR")):
        last = forwarded.rpartition(",")[2].strip()
        environ["REMOTE_ADDR"] = re.sub(r"^(\[.*\]|[\d.]+):\d+$", r"\1", last).strip("[]")
    return environ
