"""Making, changing and deleting datasets, with their files."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from engine import InputError, StoredFile, durable
from mrweb import cache
from mrweb.accounts.models import User
from mrweb.datasets.models import Dataset

LONGEST_PART = 255  # bytes, on every usual file system
LONGEST_NAME = 1000


def create_from_files(
    name: str,
    files: Mapping[str, Path],
    *,
    options: Mapping[str, Any] | None = None,
    description: str = "",
    user: User | None = None,
) -> Dataset:
    """`files` are by their names in the dataset. It gets hard links to them, or else copies."""
    dataset = Dataset(name=name, description=description, created_by=user)
    dataset.options = dict(options or {})
    validate(dataset)
    with _staged(files) as staging, transaction.atomic():
        save(dataset)
        durable.make_folder(dataset.folder.parent)
        staging.rename(dataset.folder)
        durable.sync(dataset.folder.parent)
        _count(dataset, [dataset.folder.joinpath(file).stat().st_size for file in files])
    return dataset


def create_at_path(dataset: Dataset) -> Dataset:
    validate(dataset)
    files = files_at_path(dataset)
    save(dataset)
    _count(dataset, [file.size for file in files])
    return dataset


def files_at_path(dataset: Dataset) -> tuple[StoredFile, ...]:
    """Raises ValidationError unless the path is allowed and has files."""
    try:
        return dataset.files()
    except InputError as error:
        raise ValidationError(f"{dataset.path}: {error}") from None


def validate(dataset: Dataset) -> None:
    dataset.full_clean(exclude=["created_by"])


def save(dataset: Dataset) -> None:
    try:
        with transaction.atomic():
            dataset.save()
    except IntegrityError:
        validate(dataset)  # someone took the name meanwhile, and this says so
        raise


def free_name(wanted: str) -> str:
    """A valid name near `wanted` that no dataset has."""
    stem = re.sub(r"[^\w .-]+", "_", wanted)[:90].strip(" .-") or "dataset"
    names = itertools.chain([stem], (f"{stem} {n}" for n in itertools.count(2)))
    return next(n for n in names if not Dataset.objects.filter(name__iexact=n).exists())


def current_files(dataset: Dataset) -> tuple[StoredFile, ...]:
    """The files as they are now, or none if they can't be listed; the preview says why not."""
    try:
        files = dataset.files()
    except (InputError, ValidationError):
        files = ()
    _count(dataset, [file.size for file in files])
    return files


def add_files(dataset: Dataset, files: Mapping[str, Path], *, replace: bool = False) -> None:
    _require_upload(dataset)
    with _staged(files) as staging:
        present = {file.name for file in current_files(dataset)}
        _check_no_file_is_a_folder(present | files.keys())
        if (clashes := sorted(present & files.keys())) and not replace:
            raise ValidationError(
                f"The dataset already has {clashes[0]}. Rename the new file, or choose to replace."
            )
        for name in files:
            (dataset.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(dataset.folder / name)
        durable.sync(*(dataset.folder / above for name in files for above in Path(name).parents))
    current_files(dataset)


def remove_file(dataset: Dataset, name: str) -> None:
    _require_upload(dataset)
    present = [file.name for file in current_files(dataset)]
    if name not in present:
        raise ValidationError(f"The dataset has no file named {name}.")
    if len(present) == 1:
        raise ValidationError(
            "That is the dataset's only file. Add another, or delete the dataset."
        )
    (dataset.folder / name).unlink(missing_ok=True)
    durable.sync((dataset.folder / name).parent)
    for parent in PurePosixPath(name).parents[:-1]:
        if not any((dataset.folder / parent).iterdir()):
            (dataset.folder / parent).rmdir()
    current_files(dataset)


@receiver(post_delete, sender=Dataset)
def _delete_folder(instance: Dataset, **_: object) -> None:
    transaction.on_commit(partial(shutil.rmtree, instance.folder, ignore_errors=True))
    transaction.on_commit(partial(cache.shared().forget, instance.key.hex))


def _require_upload(dataset: Dataset) -> None:
    if dataset.path:
        raise ValidationError(f"This dataset's files are at {dataset.path}. Change them there.")


def _count(dataset: Dataset, sizes: list[int]) -> None:
    if (dataset.file_count, dataset.bytes) != (len(sizes), sum(sizes)):
        dataset.file_count, dataset.bytes = len(sizes), sum(sizes)
        Dataset.objects.filter(pk=dataset.pk).update(file_count=len(sizes), bytes=sum(sizes))


@contextmanager
def _staged(files: Mapping[str, Path]) -> Iterator[Path]:
    """A synced folder of the files beside the datasets, from which a rename can't fail half way."""
    for name in files:
        _check_name(name)
    _check_no_file_is_a_folder(files.keys())
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch:
        staging = Path(scratch, "files")
        staging.mkdir()
        for name, path in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(path.resolve(), staging / name)
            except OSError:
                shutil.copyfile(path, staging / name)
        durable.sync_tree(staging)
        yield staging


def _check_name(name: str) -> None:
    parts = name.split("/")
    if not all(parts) or {".", ".."} & set(parts) or re.search(r"[\x00-\x1f\ud800-\udfff]", name):
        raise ValidationError(f"{name!r} can't be a file's name. Rename the file.")
    if len(name.encode()) > LONGEST_NAME or any(len(p.encode()) > LONGEST_PART for p in parts):
        raise ValidationError(f"The name {name[:60]}… is too long. Rename the file.")


def _check_no_file_is_a_folder(names: Collection[str]) -> None:
    folders = {str(parent) for name in names for parent in PurePosixPath(name).parents}
    for name in folders.intersection(names):
        raise ValidationError(f"{name} would be both a file and a folder. Rename one.")
