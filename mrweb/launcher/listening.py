"""The web server: uvicorn, on a thread of its own."""

import asyncio
import errno
import resource
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from wsgiref.types import WSGIApplication

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from mrweb.launcher import gateway
from mrweb.launcher.errors import LaunchError

HEADER_SECONDS = 60
OPEN_FILES = 4 * gateway.CONNECTIONS


class Connection(H11Protocol):
    """Drops a client that never finishes its headers, for which uvicorn waits for ever."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(HEADER_SECONDS, self._drop_if_idle)

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(HEADER_SECONDS, self._drop_if_idle)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _drop_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()

    def shutdown(self) -> None:
        self.transport.abort()  # a slow transfer must not keep the server from stopping


def listen(host: str, port: int) -> list[socket.socket]:
    """A socket for each address of `host`, all on one port."""
    sockets: list[socket.socket] = []
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        for family, address in sorted({(entry[0], entry[4][0]) for entry in found}):
            try:
                sockets.append(socket.create_server((address, port), family=family))
            except OSError as error:  # localhost may name ::1 where there is no IPv6
                if not sockets or error.errno == errno.EADDRINUSE:
                    raise
            port = sockets[0].getsockname()[1]
    except (OSError, ValueError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise LaunchError(
            f"Can't listen on {host}:{port}: {reason}. Choose another --port or --host."
        ) from None
    options = {
        "TCP_NODELAY": 1,
        "TCP_NOTSENT_LOWAT": 2**17,  # or the kernel takes megabytes at once for each slow client
        "TCP_USER_TIMEOUT": int(gateway.STALL_SECONDS * 1000),  # ends a download that nobody reads
    }
    for listener in sockets:  # their connections inherit these
        for name in options.keys() & dir(socket):
            listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), options[name])
    return sockets


@contextmanager
def answering(application: WSGIApplication, sockets: list[socket.socket]) -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, hard))
    config = uvicorn.Config(
        gateway.Gateway(application),
        interface="asgi3",
        loop="asyncio",
        http=Connection,
        ws="none",
        lifespan="off",
        workers=1,
        log_config=None,
        access_log=False,
        proxy_headers=False,  # it would believe the first forwarded address, which the client wrote
        server_header=False,
        limit_concurrency=gateway.CONNECTIONS,
        timeout_keep_alive=HEADER_SECONDS,
        h11_max_incomplete_event_size=2**17,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=(sockets,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(10)
