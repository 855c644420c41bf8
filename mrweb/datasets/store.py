"""The files of uploaded datasets."""

import itertools
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mrweb.accounts.models import User
from mrweb.datasets.models import Dataset


def create_from_files(
    name: str,
    files: Mapping[str, Path],
    *,
    options: Mapping[str, Any] | None = None,
    description: str = "",
    user: User | None = None,
) -> Dataset:
    dataset = Dataset(name=name, description=description, created_by=user)
    dataset.options = dict(options or {})
    dataset.full_clean()
    for relative, path in files.items():
        target = dataset.folder / relative
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(path, target)
        except OSError:
            shutil.copyfile(path, target)
    dataset.save()
    return dataset


def free_name(wanted: str) -> str:
    """A valid name near `wanted` that no dataset has."""
    stem = re.sub(r"[^\w .-]+", "_", wanted)[:90].strip(" .-") or "dataset"
    names = itertools.chain([stem], (f"{stem} {n}" for n in itertools.count(2)))
    return next(n for n in names if not Dataset.objects.filter(name__iexact=n).exists())
