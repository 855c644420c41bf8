"""Tar files of plain files and folders, and nothing else."""

import os
import shutil
import tarfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath


def add(
    archive: tarfile.TarFile, path: Path, name: PurePath, skip: Callable[[PurePath], bool]
) -> None:
    """Adds `path` and all below it. A running server may delete or replace files meanwhile."""
    with suppress(FileNotFoundError):
        if path.is_dir():
            archive.addfile(archive.gettarinfo(path.resolve(), str(name)))
            for child in sorted(path.iterdir()):
                if not child.is_symlink() and not skip(name / child.name):
                    add(archive, child, name / child.name, skip)
        elif path.is_file():
            with path.open("rb") as file:
                archive.addfile(archive.gettarinfo(arcname=str(name), fileobj=file), file)


def extract(source: Path, folder: Path) -> None:
    """Raises TarError. tarfile's own safe way came in Python 3.11.4, and Debian 12 has 3.11.2."""
    with tarfile.open(source) as archive:
        for member in archive:
            _extract(archive, member, folder)
        # tarfile takes a cut between two members for the end, which is two empty blocks.
        if not archive.fileobj or archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(
            tarfile.BLOCKSIZE
        ):
            raise tarfile.TarError("its end is missing")


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    target = _inside(folder, member.name)
    target.parent.mkdir(parents=True, exist_ok=True)
    if member.isdir():
        target.mkdir(exist_ok=True)
    elif member.islnk():
        target.hardlink_to(_inside(folder, member.linkname))
    elif member.isfile() and (content := archive.extractfile(member)):
        with target.open("wb") as file:
            shutil.copyfileobj(content, file)
        os.utime(target, (member.mtime, member.mtime))
        target.chmod(member.mode & 0o644 | 0o600)
    else:
        raise tarfile.TarError(f"{member.name} is neither a file nor a folder")


def _inside(folder: Path, name: str) -> Path:
    if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
        raise tarfile.TarError(f"{name} lies outside the data folder")
    return folder / name
