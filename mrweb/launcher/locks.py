import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mrweb.launcher.errors import LaunchError

IN_USE = ".in-use"
STARTING = ".starting"


@contextmanager
def using(data: Path, if_alone: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Marks the data folder as in use. `if_alone` may assume that no other process uses it."""
    with (data / IN_USE).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pass
        else:
            if_alone()
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


@contextmanager
def alone(data: Path) -> Iterator[None]:
    with (data / IN_USE).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LaunchError(f"A server or worker is using {data}. Stop it first.") from None
        yield


@contextmanager
def starting(data: Path) -> Iterator[None]:
    """Lets one server at a time migrate and seed."""
    with (data / STARTING).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
