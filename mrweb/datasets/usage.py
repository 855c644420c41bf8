"""What depends on a dataset, and so guards its name and its files."""

import json

from django.core.exceptions import ValidationError

from engine import edit
from mrweb.datasets.models import Dataset
from mrweb.runs.models import Run
from mrweb.workflows.models import workflows_using


class InUse(ValidationError):
    pass


def active_runs(name: str) -> list[Run]:
    active = Run.objects.filter(status__in=Run.ACTIVE)
    return [run for run in active if name in edit.datasets(json.loads(run.document))]


def require_unused(name: str, remedy: str, *, force: bool = False) -> None:
    """`force` overlooks saved workflows, but never a run that is under way."""
    if runs := active_runs(name):
        raise InUse(f"Run {runs[0].pk} is reading {name}. Wait for it to end, or cancel it.")
    if not force and (workflows := workflows_using(name)):
        raise InUse(f"{name} is read by {', '.join(map(str, workflows))}. {remedy}")


def check_renaming(dataset: Dataset, name: str) -> None:
    if name != dataset.name:
        require_unused(dataset.name, "Workflows find it by name, so it can't be renamed.")
