from typing import Any

from django.core.exceptions import ValidationError
from ninja import Field, Schema

from mrweb.datasets.models import Dataset
from mrweb.workflows import children


class Column(Schema):
    name: str
    type: str


class Preview(Schema):
    error: str | None = Field(None, description="Why the files can't be read with these options.")
    detected: dict[str, Any] = Field({}, description="The options in effect, given or detected.")
    warnings: list[str] = []
    columns: list[Column] = []
    rows: list[list[str | None]] = Field([], description="The first rows, as text.")


def preview(dataset: Dataset, options: dict[str, Any]) -> Preview:
    try:
        location = dataset.location()
        answer = children.for_previews.ask("engine.design:first_rows", options, location)
    except ValidationError as error:
        answer = {"error": error.messages[0]}
    except children.NoAnswer as error:
        answer = {"error": str(error)}
    return Preview.model_validate(answer)
