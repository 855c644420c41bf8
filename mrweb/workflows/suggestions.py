"""Workflows that read the same data, and what combining them would save."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from django.core.exceptions import ValidationError

from engine import combining, edit
from mrweb.workflows.combining import COMBINED, Planned, combine, planned
from mrweb.workflows.models import Workflow


@dataclass(frozen=True)
class Suggestion:
    dataset: str
    workflows: list[Workflow]
    #: What they read between them now, and how much less the plan of their combination reads.
    bytes: int
    saved: int


def suggest(workflows: list[Workflow]) -> list[Suggestion]:
    """The greatest saving first. Only workflows with an input in common are planned."""
    groups = [(dataset, group) for (dataset, _), group in _by_input(workflows).items() if group[1:]]
    plans: dict[Workflow, Planned] = {}
    for workflow in {workflow for _, group in groups for workflow in group}:
        with suppress(ValidationError):  # a draft
            plans[workflow] = planned(workflow.document())
    valid = {tuple(w for w in group if w in plans): dataset for dataset, group in groups}
    found = []
    for members, dataset in valid.items():
        apart = sum(plans[workflow].bytes_read for workflow in members)
        with suppress(ValidationError):
            bundles = [plans[workflow].bundle for workflow in members]
            if members[1:] and (saved := apart - planned(combine("", bundles)).bytes_read) > 0:
                found.append(Suggestion(dataset, list(members), apart, saved))
    return sorted(found, key=lambda each: -each.saved)


def _by_input(workflows: list[Workflow]) -> dict[tuple[str, str], list[Workflow]]:
    groups: dict[tuple[str, str], list[Workflow]] = defaultdict(list)
    for workflow in (each for each in workflows if not each.description.startswith(COMBINED)):
        document = json.loads(workflow.settings)
        params = edit.section(document, "params")
        for spec in edit.inputs(document).values():
            used = [params.get(n) for n in edit.PATH_PARAMETER.findall(str(spec.get("files")))]
            how = json.dumps([sorted(combining.reading(spec).items()), used])
            if "dataset" in spec and workflow not in (group := groups[str(spec["dataset"]), how]):
                group.append(workflow)
    return groups
