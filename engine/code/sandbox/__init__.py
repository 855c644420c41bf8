"""Confines a process, and all that it starts, with no privilege. docs/trust.md has the promises.

Landlock decides which files it may open, and seccomp which system calls it may make.
"""
