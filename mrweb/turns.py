"""A turn is a request's right to compute, and to hold a database connection.

A request gives its turn up whenever it waits for its client, or for another request's work. So
the server's load is bounded, and yet slow clients keep nobody else waiting.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import connection

TURNS = 32

_free = threading.Semaphore(TURNS)
_held = ContextVar("held", default=False)


@contextmanager
def taken() -> Iterator[None]:
    with _free:
        _held.set(True)
        try:
            yield
        finally:
            _held.set(False)
            connection.close()


@contextmanager
def given_up() -> Iterator[None]:
    """Does nothing outside a turn, or inside a transaction, for which others may be waiting."""
    if not _held.get() or connection.in_atomic_block:
        yield
        return
    connection.close()
    _free.release()
    try:
        yield
    finally:
        _free.acquire()
