"""The examples that come with mrweb, as workflows and datasets of this server."""

import copy
import functools
import glob
import itertools
import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import engine
from engine import edit
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.datasets.models import Dataset
from mrweb.datasets.store import create_from_files, free_name
from mrweb.folders import shipped
from mrweb.workflows.models import Document, Workflow
from mrweb.workflows.saving import save_document

FIRST = "telecom"
# Every other key of an input is a reading option, which belongs to the dataset.
KEPT_ON_INPUT = ("files", "file_column", "description")


@dataclass(frozen=True)
class Example:
    folder: Path
    document: Document

    @property
    def has_code(self) -> bool:
        return bool(edit.code_steps(self.document))

    @property
    def phases(self) -> dict[str, str]:
        return edit.phases(self.document)


@functools.cache
def gallery() -> dict[str, Example]:
    paths = sorted(
        shipped("examples").glob("*/workflow.yaml"), key=lambda p: (p.parent.name != FIRST, p)
    )
    return {
        p.parent.name: Example(p.parent, engine.text.parse(p.read_text("utf-8"))) for p in paths
    }


def seed(user: User) -> None:
    create(user, gallery()[FIRST])


def create(user: User, example: Example) -> Workflow:
    document = copy.deepcopy(example.document)
    # Before any dataset is made, so that a refusal leaves nothing behind.
    gate.check_code(user, None, document)
    for name, spec in document["inputs"].items():
        document["inputs"][name] = _as_dataset(user, example, name, spec)
    return save_document(user, document, note="Started from an example")


def _as_dataset(user: User, example: Example, name: str, spec: Document) -> Document:
    path = PurePosixPath(spec.pop("path"))
    kept = {key: spec.pop(key) for key in KEPT_ON_INPUT if key in spec}
    root = _fixed_folder(example.folder, path)
    if edit.PATH_PARAMETER.search(str(path)):
        kept["files"] = str((example.folder / path).relative_to(root))

    description = f"The input {name} of the example {example.folder.name}."
    dataset = Dataset.objects.filter(description=description, options_json=json.dumps(spec)).first()
    if dataset is None:
        matches = example.folder.glob(edit.PATH_PARAMETER.sub("*", str(path)))
        found = (file for match in matches for file in (match, *match.rglob("*")))
        files = {str(file.relative_to(root)): file for file in found if file.is_file()}
        stem = example.folder.name
        wanted = free_name(stem if stem.endswith(name) else f"{stem}_{name}")
        dataset = create_from_files(wanted, files, options=spec, description=description, user=user)
    return {"dataset": dataset.name, **kept}


def _fixed_folder(base: Path, path: PurePosixPath) -> Path:
    """The folder that the path names before its first wildcard or parameter."""
    fixed = itertools.takewhile(lambda p: not (glob.has_magic(p) or "$" in p), path.parts)
    folder = base.joinpath(*fixed)
    return folder if folder.is_dir() else folder.parent
