from __future__ import annotations

import json
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

if TYPE_CHECKING:
    from engine.inputs import Location, Source


class Dataset(models.Model):
    """Files with their reading options: uploaded, or at `path` under an allowed folder."""

    name = models.CharField(
        max_length=100,
        validators=[
            RegexValidator(
                r"\A\w([\w .-]*[\w-])?\Z",
                "A dataset's name has letters, digits, spaces, dots, - and _, and starts and "
                "ends with a letter or digit.",
            )
        ],
    )
    description = models.TextField(blank=True, max_length=2000)
    path = models.CharField(
        max_length=1000, blank=True, help_text="A file, folder or glob. Empty for an upload."
    )
    # Text, because the order of `columns` matters and PostgreSQL's jsonb would lose it.
    options_json = models.TextField("reading options", default="{}")
    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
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

    def location(self) -> Location:
        from engine.inputs import Location

        if not self.path:
            return Location(str(self.folder), within=self.folder)
        return Location(self.path, within=allowed_folder(self.path))

    def source(self) -> Source:
        from engine.inputs import InputSpec, open_input

        spec = InputSpec.model_validate({"dataset": self.name, **self.options})
        return open_input(spec, self.location(), {}, self.folder)


def allowed_folder(path: str) -> Path:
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
