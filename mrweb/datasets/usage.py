"""What depends on a dataset, and so guards its name and its files."""

import json
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from django.core.exceptions import ValidationError

from engine import edit
from mrweb.accounts.models import User
from mrweb.datasets.models import Dataset
from mrweb.runs import submission
from mrweb.runs.models import Run
from mrweb.workflows.models import Workflow, workflows_using
from mrweb.workflows.saving import save_document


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
        require_unused(dataset.name, "", force=True)


def follow_rename(user: User, old: str, new: str) -> None:
    """Gives each workflow that read `old` a revision that reads `new`."""
    for workflow in workflows_using(old) if new != old else ():
        document = submission.current_document(workflow)
        for spec in edit.inputs(document).values():
            if spec.get("dataset") == old:
                spec["dataset"] = new
        save_document(user, document, workflow, note=f"Followed the dataset's new name, {new}")


def workflows_naming(dataset: str, files: Iterable[str]) -> dict[str, list[Workflow]]:
    """For each file, the workflows that pick it with `files`, under their default parameters."""
    found: dict[str, list[Workflow]] = {file: [] for file in files}
    for workflow in workflows_using(dataset):
        patterns = list(_patterns(json.loads(workflow.settings), dataset))
        for file, workflows in found.items():
            if any(fnmatchcase(file, each) or file.startswith(f"{each}/") for each in patterns):
                workflows.append(workflow)
    return found


def _patterns(document: object, dataset: str) -> Iterator[str]:
    params = {name.lower(): value for name, value in edit.section(document, "params").items()}
    for spec in edit.inputs(document).values():
        if spec.get("dataset") == dataset and "files" in spec:
            for text in edit.Entry(spec, "files", "other").texts:
                filled = edit.PATH_PARAMETER.sub(lambda m: str(params.get(m[1].lower(), "*")), text)
                yield filled.removesuffix("/").replace("**/", "*")
