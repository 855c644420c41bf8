"""`mrweb worker`, whose horses stop themselves at named points so that a test can strike there.

A horse stops at a point, once, if the folder given has a file of that name. It leaves its process
id in POINT.reached.
"""

import os
import signal
import sys
from pathlib import Path

import django


def pause_before(owner, name, point):
    original = getattr(owner, name)

    def paused(*args, **kwargs):
        armed = Path(sys.argv[1], point)
        if armed.exists():
            armed.write_text(str(os.getpid()))
            armed.rename(f"{armed}.reached")
            os.kill(os.getpid(), signal.SIGSTOP)
        return original(*args, **kwargs)

    setattr(owner, name, paused)


if __name__ == "__main__":
    django.setup()
    from rq import Queue

    from mrweb.runs.execution import horse, states, worker

    Queue.DEFAULT_TIMEOUT = 1  # RQ's 180 s, so that a test can outlast it
    pause_before(states, "claim", "claiming")
    pause_before(horse.Watch, "start", "first_heartbeat")
    pause_before(states, "publish", "publishing")
    worker.work()
