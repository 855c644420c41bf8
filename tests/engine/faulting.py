"""Sets off faults at the engine's named points, and looks for what a run left behind."""

import contextlib
import time

import psutil


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


class Faults:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def set(self, point, *actions):
        """What each process that reaches the point does, in turn: "pass" or a signal's name."""
        for number, action in enumerate(actions):
            (self.folder / f"{point}.{number:04}.{action}").touch()

    def clear(self):
        for token in self.folder.iterdir():
            token.unlink()

    def pending(self):
        return [t.name for t in self.folder.iterdir() if not t.name.startswith("taken-")]

    def stopped(self):
        """Waits for the process that takes a SIGSTOP to stop."""
        (token,) = wait_for(lambda: list(self.folder.glob("taken-*.SIGSTOP")))
        process = psutil.Process(int(token.name.split("-")[1]))
        wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
        token.unlink()
        return process


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


def strays(result):
    """Files in a run's folder that its report doesn't account for."""
    listed = {"run.json", "run.log"}
    for name, output in result.outputs().items():
        listed |= {f"{name}/_SUCCESS", *(f"{name}/{part['path']}" for part in output["parts"])}
    files = (path for path in result.folder.rglob("*") if path.is_file())
    return {str(path.relative_to(result.folder)) for path in files} - listed
