"""The files that a script finds in its working folder."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from engine import limits
from engine.errors import Invalid, at, shorten

#: By name: a file's text, or where it is.
Files = Mapping[str, str | Path]
#: Each task gets a copy of a file up to this size, and a link to a larger one or to a folder.
_COPIED_BYTES = 16 << 20


def resolve_files(setting: Mapping[str, str] | Sequence[str], folder: Path | None) -> Files:
    """`setting` has texts by name, or paths that start in the workflow file's `folder`."""
    if isinstance(setting, Mapping):
        for name in setting:
            with at(name):
                _check_name(name)
        return dict(setting)
    files: dict[str, str | Path] = {}
    for entry in setting:
        if folder is None:
            raise Invalid(
                f"{shorten(entry)} is a path, and only a workflow file can have files beside it. "
                "Upload the script, or give its name and its text."
            )
        name, path = located(entry, folder)
        if files.setdefault(name, path) != path:
            raise Invalid(f"two files are named {name}. Rename one, as in {entry}#other_name.")
    return files


def located(entry: str, folder: Path) -> tuple[str, Path]:
    place, mark, alias = entry.rpartition("#")
    if not mark or "/" in alias:
        place, alias = entry, ""
    path = folder / place
    if not (place and (os.path.isfile(path) or os.path.isdir(path))):  # noqa: PTH112, PTH113
        raise Invalid(f"there is no file {shorten(str(path), 500)}.")
    if not os.access(path, os.R_OK):
        raise Invalid(f"{path} can't be read. Check its permissions.")
    _check_name(alias or path.name)
    return alias or path.name, path


def _check_name(name: str) -> None:
    too_long = len(name.encode()) > limits.FOLDER_NAME_BYTES
    if name in ("", ".", "..") or "/" in name or "\0" in name or too_long:
        raise Invalid(
            f"\"{shorten(name, 40)}\" can't be a file's name. Give a short one without a slash."
        )


def lay_out(files: Files, folder: Path) -> None:
    """Like Hadoop, this makes the files executable."""
    folder.mkdir(parents=True)
    for name, content in files.items():
        target = folder / name
        if isinstance(content, Path) and (
            content.is_dir() or content.stat().st_size > _COPIED_BYTES
        ):
            target.symlink_to(content)
            continue
        # In the sandbox, a file's mode can't be changed once it is made.
        with os.fdopen(os.open(target, os.O_WRONLY | os.O_CREAT, 0o755), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content.read_bytes())
