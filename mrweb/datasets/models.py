import json
import uuid
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pydantic
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from ninja.errors import HttpError

from engine import (
    PLACE_KEYS,
    InputError,
    InputSpec,
    Location,
    OutputError,
    Source,
    StoredFile,
    connections,
    is_s3,
    list_files,
    nearest,
    open_input,
)
from mrweb import turns
from mrweb.connections.models import Connection, known
from mrweb.runs.models import Output
from mrweb.workflows.models import Workflow

OPTIONS = [key for key in InputSpec.model_fields if key not in PLACE_KEYS]

validate_name = RegexValidator(
    r"\A\w([\w .-]*[\w-])?\Z",
    "A dataset's name has letters, digits, spaces, dots, - and _, and starts with a letter or "
    "digit.",
)
validate_text = RegexValidator(
    r"[\x00\ud800-\udfff]", "This text holds a character that can't be stored.", inverse_match=True
)


def validate_options(text: str) -> None:
    try:
        options = json.loads(text)
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise ValidationError('Give the reading options as JSON, such as {"separator": ";"}.')
    for key in options.keys() - OPTIONS:
        raise ValidationError(f"{key} is not a reading option.{nearest(key, OPTIONS)}")
    try:
        InputSpec.model_validate(options).model_dump_json()
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        place = f"{fault['loc'][0]}: " if fault["loc"] else ""
        raise ValidationError(f"{place}{fault['msg'].removeprefix('Value error, ')}.") from None
    except ValueError:
        raise ValidationError(validate_text.message) from None


class Dataset(models.Model):
    """Rows with their reading options.

    They are uploaded, at a `path` under an allowed folder, at a `path` or in a `table` of a
    `connection`, or the `output` of a `workflow`'s latest success.
    """

    name = models.CharField(max_length=100, validators=[validate_name])
    description = models.TextField(blank=True, validators=[validate_text, MaxLengthValidator(2000)])
    path = models.CharField(
        max_length=1000,
        blank=True,
        validators=[validate_text],
        help_text="A file, folder or glob on the server. Empty for an upload.",
    )
    connection = models.ForeignKey(
        Connection, models.PROTECT, null=True, blank=True, related_name="datasets"
    )
    table = models.CharField(max_length=300, blank=True, validators=[validate_text])
    workflow = models.ForeignKey(Workflow, models.SET_NULL, null=True, blank=True, related_name="+")
    output = models.TextField(blank=True)
    # Text, because the order of `columns` matters and PostgreSQL's jsonb would lose it.
    options_json = models.TextField("reading options", default="{}", validators=[validate_options])
    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    # As last seen, so that a list of datasets needn't look at any file.
    file_count = models.BigIntegerField("files", default=0, editable=False)
    bytes = models.BigIntegerField(default=0, editable=False)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = [Lower("name")]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="dataset_name_is_unique",
                violation_error_message="Another dataset has this name. Choose a different one.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("datasets:detail", args=[self.pk])

    @property
    def options(self) -> dict[str, Any]:
        return dict(json.loads(self.options_json))

    @options.setter
    def options(self, options: dict[str, Any]) -> None:
        self.options_json = json.dumps(options)

    @property
    def folder(self) -> Path:
        """Where an upload's files are."""
        return Path(settings.DATA_DIR, "datasets", self.key.hex)

    @property
    def is_upload(self) -> bool:
        return not (self.path or self.table or self.output)

    @property
    def where(self) -> str:
        if self.output:
            return f"the latest {self.output} of {self.workflow or 'a deleted workflow'}"
        place = self.table or self.path
        return f"{self.connection}: {place}" if self.connection and not is_s3(place) else place

    @property
    def place(self) -> dict[str, str]:
        """What an input would say to read it from its connection."""
        if not self.connection:
            return {}
        key = "table" if self.table else "path"
        return {"connection": self.connection.name, key: self.table or self.path}

    def location(self, success: int | None = None) -> Location:
        """Raises ValidationError if it can't be reached, as when its folder has been closed."""
        try:
            return replace(self._location(success), tag=self.key.hex)
        except (InputError, OutputError, HttpError) as error:
            raise ValidationError(f"{self.where}: {error}") from None

    def _location(self, success: int | None) -> Location:
        if self.connection and self.table:
            return Location("", remote=known().database(self.connection.name))
        if self.connection:
            remote = known().holding(self.path, self.connection.name)
            if isinstance(remote, connections.Folder):
                return Location(remote.address(self.path), within=remote.root)
            assert remote
            return Location(remote.address(self.path), remote=remote)
        if self.path:
            return Location(self.path, within=_allowed_folder(self.path))
        if self.output and not self.workflow:
            raise InputError("it can't be read any more. Choose another dataset.")
        folder = self.folder
        if self.workflow:
            runs = self.workflow.runs
            run = (success and runs.listed().filter(pk=success).first()) or runs.latest_success()
            folder = Output.of_latest(run, self.output).parquet_folder()
        return Location(str(folder), within=folder)

    def files(self) -> tuple[StoredFile, ...]:
        if self.table:
            raise ValidationError(f"{self} is a table, and has no files.")
        location = self.location()
        with turns.given_up() if location.remote else nullcontext():  # it may never answer
            return list_files(location)

    def source(self) -> Source:
        return open_input(InputSpec.model_validate(self.options), self.location(), {}, self.folder)


def _allowed_folder(path: str) -> Path:
    """The allowed folder that `path` is spelled under. The engine checks each file's real path."""
    for folder in settings.DATASET_FOLDERS:
        if Path(path).is_relative_to(folder) and ".." not in Path(path).parts:
            return Path(folder)
    allowed = ", ".join(map(str, settings.DATASET_FOLDERS))
    raise ValidationError(
        f"{path} is not under an allowed folder ({allowed}). An admin can add one to MRWEB_FOLDERS."
        if allowed
        else "No folder of the server is open to datasets. An admin can list some in MRWEB_FOLDERS."
    )
