"""What confined code may reach, and how a process gives up the rest."""

import ctypes
import glob
import os
import resource
import struct
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from engine.code.policy import CodePolicy
from engine.code.sandbox import landlock, seccomp

#: The system's programs, libraries and public settings. The rest of /etc may hold passwords.
_SYSTEM = """
/usr /bin /sbin /lib* /nix/store /dev/random /dev/urandom /proc/self /proc/cpuinfo /proc/meminfo
/proc/stat /sys/devices/system/cpu /sys/fs/cgroup /etc/ld.so.* /etc/localtime /etc/timezone
/etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf
/etc/services /etc/protocols /etc/os-release /etc/mime.types /etc/locale.alias /etc/fonts
/etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs /etc/python3* /etc/perl
/etc/R /etc/java*
"""
_DEVICES = (Path("/dev/null"), Path("/dev/zero"))
_NO_NEW_PRIVILEGES, _CAPABILITIES_VERSION = 38, 0x20080522


def obstacle() -> str | None:
    """Why this machine can't confine code, if it can't."""
    if not landlock.version():
        return "its kernel lacks Landlock, which Linux has from 5.13 if it is enabled"
    try:
        ctypes.CDLL(seccomp.LIBRARY)
    except OSError:
        return "it lacks the library libseccomp"
    return None


def confine(policy: CodePolicy, own_folder: Path, files: Sequence[Path]) -> None:
    """Confines this process, which must have only one thread. Raises OSError if it can't."""
    if reason := obstacle():
        raise OSError(f"this machine can't confine code, as {reason}")
    os.chdir(own_folder)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(own_folder)
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    libc, abi = ctypes.CDLL(None, use_errno=True), landlock.version()
    # Root, as in many a container, gives up its capabilities, and no program can bring any back.
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITIES_VERSION, 0))
    if libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))) or libc.capset(
        header, bytes(24)
    ):
        raise OSError(ctypes.get_errno(), "privileges can't be dropped")
    hidden = [path.resolve() for path in policy.hidden]
    readable = [*_without(hidden, (*_installed(), *policy.reads)), *files]
    landlock.restrict(readable, [own_folder, *_DEVICES], abi)
    seccomp.restrict(policy.network, abi)


def _installed() -> Iterator[Path]:
    """Python, its packages, the engine and the system's programs."""
    package = Path(__file__).parents[2]
    system = (found for pattern in _SYSTEM.split() for found in glob.glob(pattern))  # noqa: PTH207
    yield package
    yield from map(Path, (*system, sys.prefix, sys.base_prefix))
    searched = (*sys.path, *os.get_exec_path(), *os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    # A checkout is on the path for the engine's sake, and holds much else.
    yield from (p for p in map(Path, searched) if p.is_absolute() and p != package.parent)


def _without(hidden: Sequence[Path], paths: Iterable[Path]) -> Iterator[Path]:
    """Landlock can only allow. So a folder with something hidden is allowed entry by entry.

    The longer path decides: Python may well be installed below a folder that holds datasets.
    """
    for path in map(Path.resolve, paths):
        if any(secret.is_relative_to(path) for secret in hidden):
            entries = path.iterdir() if path not in hidden and path.is_dir() else ()
            yield from _without(hidden, (entry for entry in entries if not entry.is_symlink()))
        else:
            yield path
