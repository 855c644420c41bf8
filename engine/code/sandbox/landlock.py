"""Landlock: a process may open only the files and folders on a list. See landlock(7)."""

import contextlib
import ctypes
import os
import stat
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

#: The same numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION, _PATH_BENEATH = 1, 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES, _TRUNCATE, _IOCTL_DEVICE = 1 << 6 | 1 << 11, 1 << 14, 1 << 15
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEVICE
#: How many rights each version of the interface knows.
_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}
#: From these versions, it also governs truncating files, and signals to other processes.
TRUNCATION, SIGNALS = 3, 6
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3


def version() -> int:
    """That of the kernel's interface, or 0 where there is none."""
    with contextlib.suppress(OSError):
        return _call(_CREATE_RULESET, None, 0, _GET_VERSION) if sys.platform == "linux" else 0
    return 0


def restrict(readable: Iterable[Path], writable: Iterable[Path], abi: int) -> None:
    """For good, in this thread and its children. A path that isn't there is passed over."""
    every = (1 << _RIGHTS.get(abi, 16)) - 1
    scopes = _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if abi >= SIGNALS else 0
    attributes = struct.pack("=QQQ", every, 0, scopes)
    ruleset = _call(_CREATE_RULESET, attributes, len(attributes), 0)
    reading, writing = _EXECUTE | _READ_FILE | _READ_DIR, every & ~(_MAKE_DEVICES | _IOCTL_DEVICE)
    for paths, rights in ((readable, reading), (writable, writing)):
        for path in paths:
            try:
                descriptor = os.open(path, os.O_PATH)
            except OSError:
                continue
            is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
            rule = struct.pack("=Qi", rights if is_folder else rights & _OF_FILES, descriptor)
            _call(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(descriptor)
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _call(*arguments: int | bytes | None) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    result = libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return int(result)
