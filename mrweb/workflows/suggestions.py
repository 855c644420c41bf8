"""Workflows that read the same data, and what combining them would save."""

import json
from collections import defaultdict
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ValidationError

from engine.errors import WorkflowError
from engine.inputs import InputError
from engine.inputs.detect.opening import open_input
from engine.inputs.spec import InputSpec
from mrweb.datasets.resolving import resolve
from mrweb.runs.models import Json
from mrweb.runs.submission import declared_params
from mrweb.workflows.combining import COMBINED, FILES_PARAMETER, reading
from mrweb.workflows.models import Workflow


@dataclass(frozen=True)
class Suggestion:
    dataset: str
    workflows: list[Workflow]
    bytes: int

    @property
    def saved(self) -> int:
        """Each workflow scans the data once; combined, all of them do."""
        return self.bytes * (len(self.workflows) - 1)


def suggest(workflows: list[Workflow]) -> list[Suggestion]:
    """The greatest saving first. It measures each shared input once, and reads no job."""
    groups: dict[str, dict[Workflow, tuple[Json, Json]]] = defaultdict(dict)
    for workflow in workflows:
        if workflow.description.startswith(COMBINED):
            continue
        document = json.loads(workflow.settings)
        params = declared_params(document)
        for spec in _inputs(document):
            used = [params.get(name) for name in FILES_PARAMETER.findall(str(spec.get("files")))]
            groups[json.dumps([sorted(reading(spec).items()), used])][workflow] = spec, params
    found = []
    for group in groups.values():
        spec, params = next(iter(group.values()))
        if len(group) > 1 and (size := _size(spec, params)):
            found.append(Suggestion(spec["dataset"], list(group), size))
    return sorted(found, key=lambda each: -each.saved)


def _inputs(document: Json) -> list[Json]:
    inputs = document.get("inputs")
    specs = inputs.values() if isinstance(inputs, dict) else ()
    return [spec for spec in specs if isinstance(spec, dict)]


def _size(spec: Json, params: Json) -> int:
    """0 for an input that can't be read: its workflow is a draft, and the designer says why."""
    try:
        document, locations = resolve({"inputs": {"shared": spec}})
        resolved = InputSpec.model_validate(document["inputs"]["shared"])
        return open_input(resolved, locations["shared"], params, settings.DATA_DIR).size
    except (WorkflowError, ValidationError, InputError, ValueError):
        return 0
