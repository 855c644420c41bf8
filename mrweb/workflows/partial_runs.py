"""The designer's "Run to here": a real run of only what leads to one step."""

import copy
import itertools

from django.core.exceptions import ValidationError

from engine import design, edit, expand
from mrweb.accounts.models import User
from mrweb.datasets.resolving import resolve
from mrweb.runs import submission
from mrweb.runs.models import Run
from mrweb.workflows import children, inspecting
from mrweb.workflows.library import self_contained
from mrweb.workflows.models import NAME_LENGTH, Document, Workflow


def submit(
    user: User, workflow: Workflow, draft: Document, job: str, step: int | None
) -> tuple[Run, str]:
    """Gives the run, and the output that will hold the rows which leave the step.

    The run belongs to no workflow, so nothing takes its outputs for the workflow's own, and it
    delivers nothing.
    """
    inspecting.pass_gate(user, workflow, draft)
    document, output = _ending_at(resolve(self_contained(draft))[0], job, step)
    try:
        submission.check(document, {})
    except children.NoAnswer as error:
        raise ValidationError(str(error)) from error
    place = job if step is None else f"{job}, step {step + 1}"
    name = f"{workflow}, up to {place}"[:NAME_LENGTH]
    return submission.create(document, {}, name=name, created_by=user), output


def _ending_at(draft: Document, job: str, step: int | None) -> tuple[Document, str]:
    document = copy.deepcopy(draft)
    if not (last := edit.section(document, "jobs", job)):
        raise ValidationError("Select a step of a job that is not inside a loop.")
    steps = last.get("steps")
    last["steps"] = steps[: step + 1] if step is not None and isinstance(steps, list) else []
    document = dict(design.leading_to(job, document))
    _drop_destinations(document)
    if any(edit.destinations(expanded := expand(document).document)):  # in a chain's arguments
        _drop_destinations(document := expanded)
    last = edit.section(document, "jobs", job)

    entries = (
        entry for _, each in edit.placed_steps(document) for entry in edit.step_entries(each)
    )
    taken = {text.lower() for entry in entries if entry.role == "output" for text in entry.texts}
    for entry in edit.step_entries(last["steps"][-1] if last["steps"] else None):
        if entry.role == "output" and entry.texts:
            return document, entry.texts[0]
    names = itertools.chain(["rows"], (f"rows_{n}" for n in itertools.count(2)))
    output = next(name for name in names if name not in taken)
    last["steps"].append({"output": {"name": output, "format": "parquet"}})
    return document, output


def _drop_destinations(document: Document) -> None:
    for _, destination in list(edit.destinations(document)):
        del destination.holder[destination.key]
