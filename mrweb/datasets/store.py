"""Making, changing and deleting datasets, with their files."""

import itertools
import re
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from engine import InputError, StoredFile, durable
from mrweb import cache
from mrweb.accounts.models import User
from mrweb.datasets.models import Dataset
from mrweb.datasets.staging import check_no_file_is_a_folder, staged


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
    with staged(files) as staging, transaction.atomic():
        save(dataset)
        durable.make_folder(dataset.folder.parent)
        staging.rename(dataset.folder)
        durable.sync(dataset.folder.parent)
        _count(dataset, [dataset.folder.joinpath(file).stat().st_size for file in files])
    return dataset


def create_in_place(dataset: Dataset) -> Dataset:
    """For one whose rows are somewhere already."""
    validate(dataset)
    files = () if dataset.table else files_at_path(dataset)
    save(dataset)
    _count(dataset, [file.size for file in files])
    return dataset


def files_at_path(dataset: Dataset) -> tuple[StoredFile, ...]:
    """Raises ValidationError unless the path is allowed and has files."""
    try:
        return dataset.files()
    except InputError as error:
        raise ValidationError(f"{dataset.where}: {error}") from None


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
    with staged(files) as staging:
        present = {file.name for file in current_files(dataset)}
        check_no_file_is_a_folder(present | files.keys())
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
    if not dataset.is_upload:
        raise ValidationError(f"This dataset's files are at {dataset.where}. Change them there.")


def _count(dataset: Dataset, sizes: list[int]) -> None:
    if (dataset.file_count, dataset.bytes) != (len(sizes), sum(sizes)):
        dataset.file_count, dataset.bytes = len(sizes), sum(sizes)
        Dataset.objects.filter(pk=dataset.pk).update(file_count=len(sizes), bytes=sum(sizes))
