"""The program that answers the designer's questions outside the web process.

It imports no Django. Questions come pickled from the web server; answers go back as JSON,
because users' code may have run here. Its arguments are the channel and its scratch folder.
"""

import json
import math
import os
import pkgutil
import shutil
import signal
import sys
import threading
from multiprocessing.connection import Connection

import engine.design  # noqa: F401  (loaded before the first question)


def main() -> None:
    channel = Connection(int(sys.argv[1]))
    os.set_inheritable(channel.fileno(), False)
    threading.Thread(target=_end_with_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    channel.send_bytes(b"ready")
    while True:
        function, arguments, options, seconds = channel.recv()
        # Ends a call that never lets the watching thread run, should the parent be gone.
        signal.alarm(math.ceil(seconds) + 5)
        answer = pkgutil.resolve_name(function)(*arguments, **options)
        signal.alarm(0)
        channel.send_bytes(json.dumps(answer).encode())


def _end_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    _end()


def _end() -> None:
    shutil.rmtree(sys.argv[2], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    try:
        main()
    except (EOFError, ConnectionError):
        _end()
