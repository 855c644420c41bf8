import signal
import subprocess
import sys
import time

from engine import Tethered

RESTART_SECONDS = 2
STOP_SECONDS = 10


class Child:
    """A process that lives as long as the server does. Use it from the main thread only."""

    def __init__(self, name: str, command: list[str]) -> None:
        self.name = name
        self._command = command
        self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        # Ctrl-C reaches only the server, which stops these in order.
        self._process = Tethered(self._command, signal.SIGTERM)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def revive(self) -> None:
        if not self.alive and time.monotonic() - self._started > RESTART_SECONDS:
            status = self._process.returncode
            print(f"{self.name} ended with status {status}; starting it again.", file=sys.stderr)
            self._start()

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
