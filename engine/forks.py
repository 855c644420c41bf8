"""A fork server: a process that has loaded the libraries, and starts others as copies of itself.

That takes a few milliseconds, where loading takes a third of a second. It never sees rows or
secrets, so its copies inherit none.
"""

import os
import socket
import struct
import threading
import traceback
from collections.abc import Callable
from typing import NoReturn

#: A request is 0, to start a process, or the id of one that has been killed, to learn its status.
_NUMBER = struct.Struct("=i")
_MOST_DESCRIPTORS = 2


def serve_forks(control: int, child: Callable[..., object]) -> NoReturn:
    """Each copy calls `child` with the descriptors of its request."""
    try:
        requests = socket.socket(fileno=control)
        while (request := socket.recv_fds(requests, _NUMBER.size, _MOST_DESCRIPTORS))[0]:
            (pid,), descriptors = _NUMBER.unpack(request[0]), request[1]
            if pid:
                answer = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            elif not (answer := os.fork()):
                requests.close()
                child(*descriptors)
                break
            for descriptor in descriptors:
                os.close(descriptor)
            requests.sendall(_NUMBER.pack(answer))
    except (EOFError, ConnectionError):
        pass  # whoever it served has gone
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


class Forks:
    """The other end of a fork server's socket. Raises ConnectionError once the server has ended."""

    def __init__(self, control: socket.socket) -> None:
        self._control, self._lock = control, threading.Lock()

    def start(self, *descriptors: int) -> int:
        """The process's id is not given to another until it is reaped."""
        return self._ask(0, *descriptors)

    def reap(self, pid: int) -> int:
        return self._ask(pid)

    def close(self) -> None:
        self._control.close()

    def _ask(self, pid: int, *descriptors: int) -> int:
        with self._lock:
            try:
                socket.send_fds(self._control, [_NUMBER.pack(pid)], descriptors)
                return int(_NUMBER.unpack(self._control.recv(_NUMBER.size))[0])
            except (OSError, struct.error):
                raise ConnectionError("the fork server has ended") from None
