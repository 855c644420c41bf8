"""Gathering files in a folder, which then appears whole by one rename."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.core.exceptions import ValidationError

from engine import durable

LONGEST_PART = 255  # bytes, on every usual file system
LONGEST_NAME = 1000


@contextmanager
def staged(files: Mapping[str, Path]) -> Iterator[Path]:
    """A synced folder of the files beside the datasets, from which a rename can't fail half way."""
    for name in files:
        _check_name(name)
    check_no_file_is_a_folder(files.keys())
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch:
        staging = Path(scratch, "files")
        staging.mkdir()
        for name, path in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(path.resolve(), staging / name)
        durable.sync_tree(staging)
        yield staging


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _check_name(name: str) -> None:
    parts = name.split("/")
    if not all(parts) or {".", ".."} & set(parts) or re.search(r"[\x00-\x1f\ud800-\udfff]", name):
        raise ValidationError(f"{name!r} can't be a file's name. Rename the file.")
    if len(name.encode()) > LONGEST_NAME or any(len(p.encode()) > LONGEST_PART for p in parts):
        raise ValidationError(f"The name {name[:60]}… is too long. Rename the file.")


def check_no_file_is_a_folder(names: Collection[str]) -> None:
    folders = {str(parent) for name in names for parent in PurePosixPath(name).parents}
    for name in folders.intersection(names):
        raise ValidationError(f"{name} would be both a file and a folder. Rename one.")
