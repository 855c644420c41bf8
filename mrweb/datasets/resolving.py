"""From a document that names datasets to what the engine needs to read them."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError

from engine import Location, Problem, WorkflowError, edit, is_s3, nearest
from mrweb.datasets.models import Dataset

Document = dict[str, Any]
#: Where the command line finds an input that is a dataset here.
_ELSEWHERE = ("path", "connection", "table", "query")


def resolve(
    document: Mapping[str, Any], success: int | None = None
) -> tuple[Document, dict[str, Location]]:
    """The document with each dataset's reading options filled in, and each input's location.

    `success` is a run that stands in for its workflow's latest.
    """
    resolved, locations, problems = resolve_draft(document, success)
    if problems:
        raise WorkflowError(problems)
    return resolved, locations


def resolve_draft(
    document: Mapping[str, Any], success: int | None = None
) -> tuple[Document, dict[str, Location], list[Problem]]:
    """As `resolve`, but returns the problems. An input with one has no location and no `path`.

    One that names a connection or an address in S3, and no dataset, is left to the engine.
    """
    if not (inputs := edit.inputs(document)):
        return dict(document), {}, []
    resolved: Document = {}
    locations, problems = {}, []
    for name, spec in inputs.items():
        written = document["inputs"][name]
        if is_remote(written) and "dataset" not in spec:
            resolved[name] = written
            continue
        resolved[name] = {key: value for key, value in spec.items() if key not in _ELSEWHERE}
        if "rows" in spec and "dataset" not in spec:
            continue
        try:
            dataset = _dataset_of(spec)
            locations[name] = dataset.location(success)
        except ValidationError as error:
            key = "path" if "path" in spec and "dataset" not in spec else "dataset"
            problems.append(Problem(("inputs", name, key), error.messages[0]))
        else:
            resolved[name] |= {k: v for k, v in dataset.options.items() if k not in spec}
            resolved[name] |= dataset.place
    return {**document, "inputs": resolved}, locations, problems


def is_remote(written: object) -> bool:
    """Whether an input names a connection, or an address in S3."""
    spec = edit.section(written)
    return bool(spec.get("connection")) or is_s3(spec.get("path", written))


def _dataset_of(spec: Mapping[str, Any]) -> Dataset:
    if "path" in spec and "dataset" not in spec:
        raise ValidationError(
            "In the web app an input is a dataset, not a path. Add the files as a dataset, "
            "and name it with `dataset`."
        )
    name = spec.get("dataset")
    if not isinstance(name, str) or not name:
        raise ValidationError("Choose a dataset for this input.")
    if name.isprintable() and (dataset := Dataset.objects.filter(name=name).first()):
        return dataset
    known = list(Dataset.objects.values_list("name", flat=True))
    raise ValidationError(f"There is no dataset named {name}.{nearest(name, known)}")
