"""Work that waits on another machine, and so must not be done in the keeper's own thread."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connection

logger = logging.getLogger(__name__)

MOST_OF_A_KIND = 16

_threads: dict[tuple[Callable[[int], None], int], threading.Thread] = {}
_lock = threading.Lock()


def start(work: Callable[[int], None], pk: int) -> None:
    """Does nothing while that work is under way, or much of its kind: ask again next turn."""
    with _lock:
        for key in [key for key, thread in _threads.items() if not thread.is_alive()]:
            del _threads[key]
        if (work, pk) not in _threads and sum(k is work for k, _ in _threads) < MOST_OF_A_KIND:
            _threads[work, pk] = threading.Thread(target=_do, args=(work, pk), daemon=True)
            _threads[work, pk].start()


def wait(seconds: float) -> None:
    with _lock:
        threads = list(_threads.values())
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


def _do(work: Callable[[int], None], pk: int) -> None:
    try:
        work(pk)
    except Exception:
        logger.exception("The keeper failed to %s %s, and will try again", work.__name__, pk)
    finally:
        connection.close()
