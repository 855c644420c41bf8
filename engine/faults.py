"""Named points at which tests can kill or stop a process, so that no test depends on timing.

MRWEB_FAULTS names a folder of files called POINT.ORDER.ACTION. A process that reaches the point
takes the first such file, puts its id in the name, and sends itself the signal that ACTION names.
"""

import os
import signal
from pathlib import Path

VARIABLE = "MRWEB_FAULTS"


def reach(point: str) -> None:
    folder = os.environ.get(VARIABLE)
    if not folder:
        return
    for token in sorted(Path(folder).glob(f"{point}.*")):
        try:
            token.rename(token.with_name(f"taken-{os.getpid()}-{token.name}"))
        except FileNotFoundError:
            continue  # another process took it
        if token.suffix != ".pass":
            os.kill(os.getpid(), signal.Signals[token.suffix[1:]])
        return
