"""Workflows that read the same data, and what combining them would save."""

import json
from collections import defaultdict
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ValidationError

from engine import InputError, InputSpec, WorkflowError, edit, open_input
from mrweb.datasets.resolving import resolve
from mrweb.workflows.combining import COMBINED, reading
from mrweb.workflows.models import Document, Workflow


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
    groups: dict[str, dict[Workflow, tuple[Document, Document]]] = defaultdict(dict)
    for workflow in workflows:
        if workflow.description.startswith(COMBINED):
            continue
        document = json.loads(workflow.settings)
        params = edit.section(document, "params")
        for spec in edit.inputs(document).values():
            used = [params.get(n) for n in edit.PATH_PARAMETER.findall(str(spec.get("files")))]
            groups[json.dumps([sorted(reading(spec).items()), used])][workflow] = spec, params
    found = []
    for group in groups.values():
        spec, params = next(iter(group.values()))
        if len(group) > 1 and (size := _size(spec, params)):
            found.append(Suggestion(spec["dataset"], list(group), size))
    return sorted(found, key=lambda each: -each.saved)


def _size(spec: Document, params: Document) -> int:
    """0 for an input that can't be read: its workflow is a draft, and the designer says why."""
    try:
        document, locations = resolve({"inputs": {"shared": spec}})
        resolved = InputSpec.model_validate(document["inputs"]["shared"])
        return open_input(resolved, locations["shared"], params, settings.DATA_DIR).size
    except (WorkflowError, ValidationError, InputError, ValueError):
        return 0
