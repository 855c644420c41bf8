"""What a run lets users' code do and know."""

import os
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path

from engine.frozen import frozen

SECRET_PREFIX = "MRWEB_SECRET_"


@frozen
class CodePolicy:
    #: Whether code runs in the sandbox, or with the caller's own rights.
    confined: bool = False
    #: More folders that confined code may read.
    reads: tuple[Path, ...] = ()
    #: Files and folders that it may not read, even where they lie inside one that it may.
    hidden: tuple[Path, ...] = ()
    network: bool = False
    #: By name in lower case. A step gets only those that it lists.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    #: How to supply a missing secret, whose name is in {name} and in capitals in {NAME}.
    missing_secret: str = f"Set the environment variable {SECRET_PREFIX}{{NAME}}."

    @staticmethod
    def from_environment(confined: bool) -> "CodePolicy":
        """The policy of the command line, and of `engine.run`."""
        reads = filter(None, os.environ.get("MRWEB_CODE_READS", "").split(os.pathsep))
        return CodePolicy(
            confined,
            reads=tuple(Path(folder).expanduser().resolve() for folder in reads),
            network=os.environ.get("MRWEB_CODE_NETWORK", "").lower() in ("true", "1", "yes", "on"),
            secrets={
                name.removeprefix(SECRET_PREFIX).lower(): value
                for name, value in os.environ.items()
                # MRWEB_SECRET_KEY is a server's own.
                if name.startswith(SECRET_PREFIX) and name != f"{SECRET_PREFIX}KEY" and value
            },
        )
