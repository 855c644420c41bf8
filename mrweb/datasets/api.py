import json
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, File, Form, Router, Schema, Status, UploadedFile
from ninja.errors import HttpError
from ninja.pagination import paginate

from engine import InputError, StoredFile, is_s3
from mrweb.accounts import gate
from mrweb.connections.models import Connection, known
from mrweb.datasets import previews, store, uploads, usage
from mrweb.datasets.models import Dataset, validate_options

router = Router(tags=["datasets"])

NAMES = "The files' names in the dataset, in order, if they lie in folders."


class DatasetOut(Schema):
    id: int
    name: str
    description: str
    path: str = Field(description="Where the files are; empty for an upload.")
    connection: str | None = Field(None, alias="connection.name")
    table: str
    workflow: int | None = Field(alias="workflow_id", description="Whose latest `output` it is.")
    output: str
    options: dict[str, Any] = Field(description="The reading options that override detection.")
    file_count: int
    bytes: int
    created_at: datetime
    url: str = Field(description="The dataset's page.")

    @staticmethod
    def resolve_url(dataset: Dataset) -> str:
        return dataset.get_absolute_url()


class DatasetIn(Schema):
    name: str = Field("", description="By default the first file's.")
    description: str = ""
    path: str = Field(
        "", description="In place of files: a path or glob in an allowed folder, or in S3."
    )
    connection: str = Field("", description="The name of the one that has the path or the table.")
    table: str = ""
    options: str = Field("{}", description="Reading options, as JSON.")
    names: list[str] = Field([], description=NAMES)


class DatasetChange(Schema):
    name: str | None = Field(None, description="The workflows that read it follow.")
    path: str | None = Field(None, min_length=1, description="For a dataset on the server.")
    description: str | None = None
    options: dict[str, Any] | None = Field(None, description="Replaces all reading options.")


class MoreFiles(Schema):
    names: list[str] = Field([], description=NAMES)
    replace: bool = Field(False, description="Replace files of the same name.")


class FileOut(Schema):
    name: str
    bytes: int = Field(validation_alias="size")


@router.get("", response=list[DatasetOut])
@paginate
def list_datasets(request: HttpRequest, name: str | None = None) -> QuerySet[Dataset]:
    datasets = Dataset.objects.select_related("connection").defer("connection__url")
    return datasets if name is None else datasets.filter(name=name)


@router.post("", response={201: DatasetOut})
def create_dataset(
    request: HttpRequest, body: Form[DatasetIn], files: File[list[UploadedFile] | None] = None
) -> Status[Dataset]:
    """Upload files, or name files or a table that are somewhere already."""
    if sum(map(bool, (files, body.path, body.table))) != 1:
        raise ValidationError("Send either files or a path, or a connection with a table.")
    validate_options(body.options)
    options, user = json.loads(body.options), gate.user_of(request)
    first = PurePosixPath(files[0].name or "" if files else body.path.partition("*")[0])
    name = body.name or store.free_name(body.table or first.name.partition(".")[0])
    if files:
        named = uploads.by_name(files, body.names)
        dataset = store.create_from_files(
            name, named, options=options, description=body.description, user=user
        )
    else:
        dataset = Dataset(name=name, description=body.description, path=body.path, created_by=user)
        dataset.options, dataset.table, dataset.connection = options, body.table, _connection(body)
        if dataset.table and (fault := previews.preview(dataset, options).error):
            raise ValidationError(fault)
        store.create_in_place(dataset)
    return Status(201, dataset)


def _connection(body: DatasetIn) -> Connection | None:
    if not (body.connection or body.table or is_s3(body.path)):
        return None
    if body.table and not body.connection:
        raise ValidationError("A table needs a connection. Name one.")
    try:
        found = (
            known().database(body.connection)
            if body.table
            else known().holding(body.path, body.connection)
        )
    except InputError as error:
        raise ValidationError(f"{body.table or body.path}: {error}") from None
    assert found
    return Connection.objects.get(name__iexact=found.name)


@router.get("/{int:id}", response=DatasetOut)
def get_dataset(request: HttpRequest, id: int) -> Dataset:
    dataset = get_object_or_404(Dataset, pk=id)
    if not dataset.connection:  # else its counts are as last seen: it may never answer
        store.current_files(dataset)
    return dataset


@router.patch("/{int:id}", response=DatasetOut)
def change_dataset(request: HttpRequest, id: int, body: DatasetChange) -> Dataset:
    dataset = get_object_or_404(Dataset, pk=id)
    old_name = dataset.name
    if body.path and not dataset.path:
        what = "was uploaded" if dataset.is_upload else f"is {dataset.where}"
        raise ValidationError(f"This dataset {what}, so it has no path to change.")
    if body.name is not None:
        usage.check_renaming(dataset, body.name)
    for key, value in body.model_dump(exclude_none=True).items():
        setattr(dataset, key, value)
    store.validate(dataset)
    if body.path:
        store.files_at_path(dataset)
    with transaction.atomic():
        store.save(dataset)
        usage.follow_rename(gate.user_of(request), old_name, dataset.name)
    if body.path:
        store.current_files(dataset)
    return dataset


@router.delete("/{int:id}", response={204: None})
def delete_dataset(request: HttpRequest, id: int, force: bool = False) -> Status[None]:
    """Answers 409 while a run reads the dataset or, without `force`, while a workflow does."""
    dataset = get_object_or_404(Dataset, pk=id)
    try:
        usage.require_unused(dataset.name, "Send force=true to delete it anyway.", force=force)
    except usage.InUse as error:
        raise HttpError(409, error.messages[0]) from None
    dataset.delete()
    return Status(204, None)


@router.get("/{int:id}/preview", response=previews.Preview)
def preview_dataset(request: HttpRequest, id: int) -> previews.Preview:
    """The detected options, the columns and the first rows."""
    dataset = get_object_or_404(Dataset, pk=id)
    return previews.preview(dataset, dataset.options)


@router.get("/{int:id}/files", response=list[FileOut])
@paginate
def list_files(request: HttpRequest, id: int) -> list[StoredFile]:
    return list(store.current_files(get_object_or_404(Dataset, pk=id)))


@router.post("/{int:id}/files", response=DatasetOut)
def add_files(
    request: HttpRequest, id: int, body: Form[MoreFiles], files: File[list[UploadedFile]]
) -> Dataset:
    dataset = get_object_or_404(Dataset, pk=id)
    store.add_files(dataset, uploads.by_name(files, body.names), replace=body.replace)
    return dataset


@router.delete("/{int:id}/files", response={204: None})
def remove_file(request: HttpRequest, id: int, name: str) -> Status[None]:
    store.remove_file(get_object_or_404(Dataset, pk=id), name)
    return Status(204, None)
