"""Several workflows as one, so that their jobs over the same dataset share a scan."""

import copy
import re
from collections import Counter
from collections.abc import Sequence

from django.core.exceptions import ValidationError

from engine import edit
from mrweb.workflows.models import Document

COMBINED = "Combined from"


def combine(name: str, documents: Sequence[Document]) -> Document:
    """Jobs and outputs get their workflow's prefix. Equal inputs and parameters become one."""
    params: Document = {}
    inputs: Document = {}
    jobs: Document = {}
    clashing = _clashing_params(documents)
    for document, prefix in zip(documents, prefixes(documents), strict=True):
        renamed = {}
        for key, default in edit.section(document, "params").items():
            if key.lower() in clashing:
                _refuse_renaming_under_code(document, key)
                renamed[key.lower()] = prefix + key
            params[renamed.get(key.lower(), key)] = default
        shared = {
            key.lower(): _share(inputs, key, _renamed_input(spec, renamed), prefix)
            for key, spec in edit.inputs(document).items()
        }
        jobs |= _renamed_jobs(copy.deepcopy(document), prefix, shared, renamed)
    sources = ", ".join(each.get("name") or "an untitled workflow" for each in documents)
    head = {"format": 1, "name": name, "description": f"{COMBINED} {sources}."}
    return head | ({"params": params} if params else {}) | {"inputs": inputs, "jobs": jobs}


def prefixes(documents: Sequence[Document]) -> list[str]:
    """Each workflow's name as a prefix. None begins another, so no two names can meet."""
    chosen: list[str] = []
    for number, document in enumerate(documents, 1):
        words = re.findall("[a-z0-9]+", document.get("name", "").lower())
        stem = "_".join(words[:2])[:24].strip("_")
        stem = stem if stem[:1].isalpha() else f"w{stem}"
        while any(f"{stem}_".startswith(each) or each.startswith(f"{stem}_") for each in chosen):
            stem = f"w{number}{stem}"
        chosen.append(f"{stem}_")
    return chosen


def reading(spec: Document) -> Document:
    """What decides whether two inputs can share a scan."""
    return {key: value for key, value in spec.items() if key != "description"}


def _share(inputs: Document, name: str, spec: Document, prefix: str) -> str:
    for existing, other in inputs.items():
        if reading(other) == reading(spec):
            return existing
    name = prefix + name if name.lower() in map(str.lower, inputs) else name
    inputs[name] = spec
    return name


def _clashing_params(documents: Sequence[Document]) -> set[str]:
    declared = {
        (key, repr(default))
        for each in documents
        for key, default in edit.section(each, "params").items()
    }
    return {key for key, count in Counter(key.lower() for key, _ in declared).items() if count > 1}


def _refuse_renaming_under_code(document: Document, param: str) -> None:
    if any(param in str(settings) for _, settings in edit.code_steps(document)):
        raise ValidationError(
            f"These workflows give the parameter {param} different defaults, and the code in "
            f"{document.get('name') or 'one of them'} may read it by that name. Rename it in one "
            "of them, or give it the same default in all."
        )


def _renamed_input(spec: Document, params: dict[str, str]) -> Document:
    files = edit.PATH_PARAMETER.sub(
        lambda found: "${" + params.get(found[1].lower(), found[1]) + "}", spec.get("files") or ""
    )
    return spec | {"files": files} if files else spec


def _renamed_jobs(
    holder: Document, prefix: str, unprefixed: dict[str, str], params: dict[str, str]
) -> Document:
    """The jobs of a document or a loop. `unprefixed` and `params` are keyed in lower case."""

    def prefixed(name: str) -> str:
        return ".".join(prefix + part for part in name.split("."))

    for job in holder["jobs"].values():
        for entry in edit.job_entries(job):
            if entry.role == "source":
                entry.rewrite(lambda name: unprefixed.get(name.lower(), prefixed(name)))
            elif entry.role in ("output", "next"):
                entry.rewrite(prefixed)
            elif entry.role == "sql":
                entry.rewrite(lambda sql: edit.rename_params(sql, params))
        if loop := job.get("loop"):
            inner = unprefixed | {"previous": "previous"}
            loop["jobs"] = _renamed_jobs(loop, prefix, inner, params)
    return {prefix + name: job for name, job in holder["jobs"].items()}
