"""The modules that users' Python has imported, on which its results depend."""

import os
import sys

#: By path: the file's size and times when it was imported, or None if it changed meanwhile.
Stamps = dict[str, list[int] | None]
_stamps: Stamps = {}
#: A job's fingerprint has the versions of these.
_VERSIONED = sys.stdlib_module_names | {"engine"}


def stamp(path: str) -> list[int] | None:
    """Changes whenever the file does."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def imported(since_ns: int) -> Stamps:
    """Those of the whole process, as a module that is loaded already leaves no trace of its user.

    An installed package counts by its top module, which installing it again rewrites.
    """
    for name, module in list(sys.modules.items()):
        path = vars(module).get("__file__") if hasattr(module, "__dict__") else None
        top, _, inner = name.partition(".")
        if not isinstance(path, str) or path in _stamps:
            continue
        if top in _VERSIONED or (inner and "site-packages" in path):
            continue
        found = stamp(path)
        _stamps[path] = found if found and found[-1] < since_ns else None
    return dict(_stamps)
