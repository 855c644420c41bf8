import json
from typing import Any

from django.core.exceptions import ValidationError
from ninja import Field, Schema

from mrweb.datasets.models import Dataset
from mrweb.workflows import children


class Column(Schema):
    name: str
    type: str


class Reading(Schema):
    label: str
    options: dict[str, Any] = Field(description="The dataset's options, with this choice made.")
    columns: list[str]
    rows: list[list[str | None]] = Field(description="Some rows where the readings differ.")

    @property
    def options_json(self) -> str:
        return json.dumps(self.options)


class Question(Schema):
    place: str
    finding: str
    column: str | None
    choices: list[Reading]


class Preview(Schema):
    error: str | None = Field(None, description="Why the files can't be read with these options.")
    detected: dict[str, Any] = Field({}, description="The options in effect, given or detected.")
    warnings: list[str] = []
    questions: list[Question] = Field([], description="What is ambiguous, and stops some jobs.")
    log_format: str | None = Field(None, description="The preset of `regex` that fits the lines.")
    columns: list[Column] = []
    rows: list[list[str | None]] = Field([], description="The first rows, as text.")


def preview(dataset: Dataset, options: dict[str, Any]) -> Preview:
    try:
        location = dataset.location()
        options = options | dataset.place if dataset.table else options
        answer = children.for_previews.ask("engine.design:first_rows", options, location)
    except ValidationError as error:
        answer = {"error": error.messages[0]}
    except children.NoAnswer as error:
        answer = {"error": str(error)}
    return Preview.model_validate(answer)
