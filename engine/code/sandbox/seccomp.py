"""Seccomp: a process may make only the system calls on a list. libseccomp builds the filter.

This covers what Landlock doesn't: sockets, the metadata of files, other processes, and on older
kernels signals and truncation. A call that is not listed fails as if the kernel lacked it.
"""

import ctypes
import errno
import os
import socket
from collections.abc import Iterator

from engine.code.sandbox import landlock

LIBRARY = "libseccomp.so.2"
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_MASKED_EQUAL, _INT = 7, 0xFFFFFFFF

#: They touch only the process itself, its open files, or paths that Landlock judges.
_HARMLESS = """
read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range dup
dup2 dup3 pipe pipe2 sendfile splice tee copy_file_range fsync fdatasync sync_file_range ftruncate
fallocate fadvise64 readahead flock getdents getdents64 stat lstat fstat newfstatat statx statfs
fstatfs access faccessat faccessat2 readlink readlinkat getcwd chdir fchdir umask creat mkdir
mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat mknod mknodat
brk mmap munmap mremap mprotect madvise msync mincore mlock munlock mbind get_mempolicy
set_mempolicy membarrier memfd_create pkey_alloc pkey_free pkey_mprotect map_shadow_stack
fork vfork execve execveat exit exit_group wait4 waitid pidfd_open arch_prctl prctl set_tid_address
set_robust_list rseq futex futex_waitv restart_syscall sched_yield sched_getaffinity sched_getparam
sched_getscheduler sched_getattr sched_get_priority_max sched_get_priority_min getpriority getcpu
getpid getppid gettid getpgrp getpgid getsid getuid geteuid getgid getegid getresuid getresgid
getgroups setuid setgid setreuid setregid setresuid setresgid capget getrlimit setrlimit getrusage
times uname sysinfo getrandom rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend
rt_sigtimedwait sigaltstack signalfd signalfd4 pause alarm getitimer setitimer timer_create
timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime
timerfd_gettime time gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep
poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
eventfd eventfd2 sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg shutdown getsockname getpeername
getsockopt setsockopt
"""
_NETWORK = "connect bind listen accept accept4"
_SIGNALLING = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
#: Landlock doesn't judge these, and the code's user may own the server's files. They report
#: success and do nothing, since copying a file or unpacking an archive would otherwise fail.
_IGNORED = """
chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat
"""
#: Copying a file asks for its extended attributes, and takes this answer in its stride.
_UNSUPPORTED = """
getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr
"""
#: Descriptor flags, locks, pipe sizes and seals. F_SETOWN, which aims a signal, is not among them.
_FCNTL = (0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030, 1031, 1032, 1033, 1034)
#: TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX and FIOCLEX.
_IOCTL = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
_NEW_NAMESPACES = 0x7E020000

#: An argument's position, a mask, and what the masked argument must equal.
Condition = tuple[int, int, int]


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("position", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


def _rules(network: bool, abi: int) -> Iterator[tuple[int, str, list[Condition]]]:
    yield _ALLOW, _HARMLESS, []
    yield _FAIL_WITH, _IGNORED, []
    yield _FAIL_WITH | errno.ENOTSUP, _UNSUPPORTED, []
    # A process stays in its task's group, with which it is killed.
    yield _FAIL_WITH | errno.EPERM, "setsid setpgid ptrace", []
    yield _ALLOW, "clone", [(0, _NEW_NAMESPACES, 0)]
    yield _ALLOW, "prlimit64 sched_setaffinity", [(0, _INT, 0)]
    yield from ((_ALLOW, "fcntl", [(1, _INT, command)]) for command in _FCNTL)
    yield from ((_ALLOW, "ioctl", [(1, _INT, request)]) for request in _IOCTL)
    # A datagram socket could be aimed at any path, and a connected stream can't.
    yield _ALLOW, "socketpair", [(0, _INT, socket.AF_UNIX), (1, 0xF, socket.SOCK_STREAM)]
    yield _FAIL_WITH | errno.EACCES, "socket", [(0, _INT, socket.AF_UNIX)]
    for family in (socket.AF_INET, socket.AF_INET6):
        yield _ALLOW if network else _FAIL_WITH | errno.EPERM, "socket", [(0, _INT, family)]
    if network:
        yield _ALLOW, _NETWORK, []
    if abi >= landlock.SIGNALS:
        yield _ALLOW, f"{_SIGNALLING} pidfd_send_signal", []
    else:
        yield _ALLOW, _SIGNALLING, [(0, _INT, os.getpid())]
    if abi >= landlock.TRUNCATION:
        yield _ALLOW, "open openat truncate", []
    else:  # a file that is truncated must be opened for writing, which Landlock does judge
        truncating = (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR)
        for mask, value in ((os.O_TRUNC, 0), *truncating):
            yield _ALLOW, "open", [(1, mask, value)]
            yield _ALLOW, "openat", [(2, mask, value)]


def restrict(network: bool, abi: int) -> None:
    """For good, in this thread and its children. `abi` is Landlock's version."""
    library = ctypes.CDLL(LIBRARY)
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_FAIL_WITH | errno.ENOSYS))
    for action, names, conditions in _rules(network, abi):
        tests = (_Comparison * len(conditions))(
            *(_Comparison(position, _MASKED_EQUAL, *masked) for position, *masked in conditions)
        )
        for name in names.split():
            # An architecture lacks some calls, and an older library doesn't know the newest.
            if (call := library.seccomp_syscall_resolve_name(name.encode())) >= 0:
                _check(library.seccomp_rule_add_array(context, action, call, len(tests), tests))
    _check(library.seccomp_load(context))
    library.seccomp_release(context)


def _check(result: int) -> None:
    if result < 0:
        raise OSError(-result, f"seccomp: {os.strerror(-result)}")
