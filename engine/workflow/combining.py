"""Several workflows as one, so that their jobs over the same data share a scan."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from engine.errors import WorkflowError
from engine.workflow import edit
from engine.workflow.chains import expand

Document = dict[str, Any]
_STEM_LENGTH = 24


def combine(bundles: Sequence[Document]) -> Document:
    """Jobs and outputs get their workflow's prefix. Equal inputs and parameters become one.

    The workflows must be valid. Their chains are expanded, as the names in them change too.
    """
    params: Document = {}
    inputs: Document = {}
    jobs: Document = {}
    clashing = _clashing_params(bundles)
    for bundle, prefix in zip(bundles, prefixes(bundles), strict=True):
        document, renamed = _expanded(bundle), {}
        for key, default in edit.section(document, "params").items():
            if key.lower() in clashing:
                _refuse_renaming_under_code(document, key)
                renamed[key.lower()] = prefix + key
            params[renamed.get(key.lower(), key)] = default
        shared = {
            key.lower(): _share(inputs, key, _renamed_input(spec, renamed), prefix)
            for key, spec in edit.inputs(document).items()
        }
        for job in document["jobs"].values() if "bad_records" in document else ():
            job.setdefault("bad_records", document["bad_records"])
        jobs |= _renamed_jobs(document, prefix, shared, renamed)
    return ({"params": params} if params else {}) | {"inputs": inputs, "jobs": jobs}


def _expanded(bundle: Document) -> Document:
    expansion = expand(bundle)
    if expansion.fixed:
        raise WorkflowError(
            f"{_title(bundle)} passes its parameter {min(expansion.fixed)} to a setting in a "
            "chain, where a copy of the steps would lose it. Give the chain the value itself."
        )
    return {key: value for key, value in expansion.document.items() if key != "chains"}


def _title(document: Document) -> str:
    return document.get("name") or "An untitled workflow"


def prefixes(documents: Sequence[Document]) -> list[str]:
    """Each workflow's name as a prefix. None begins another, so no two names can meet."""
    chosen: list[str] = []
    for document in documents:
        name = re.sub(r"^[\W\d_]+", "", (document.get("name") or "").lower())
        words = re.findall(r"[^\W_]+", name) or ["workflow"]
        whole = _cut("".join(words[:2]))
        stems = [_cut("_".join(words[:2])), _cut("_".join([words[0], *words[1:][-1:]])), whole]
        stems += (f"{whole}{number}" for number in range(2, len(documents) + 2))
        free = (
            prefix
            for prefix in (f"{stem}_" for stem in stems)
            if not any(prefix.startswith(each) or each.startswith(prefix) for each in chosen)
        )
        chosen.append(next(free))
    return chosen


def _cut(stem: str) -> str:
    return stem.encode()[:_STEM_LENGTH].decode(errors="ignore").rstrip("_")


def reading(spec: Document) -> Document:
    """What decides whether two inputs can share a scan."""
    ignored = ("description", "path") if "dataset" in spec else ("description",)
    return {key: value for key, value in spec.items() if key not in ignored}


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
    for kind, settings in edit.code_steps(document):
        texts = [edit.section(settings).get("code"), *edit.section(settings, "modules").values()]
        if kind in ("python", "reduce"):
            reads = any(_python_may_read(text, param) for text in texts if text)
        else:  # a script gets it as a variable, whose name it may also put together
            reads = bool(re.search(rf"(?i)mrweb_param_({param}\b|(?!\w))", str(settings)))
        if reads:
            raise WorkflowError(
                f"These workflows give the parameter {param} different defaults, and the code in "
                f"{_title(document)} may read it by that name. Rename it in one of them, or give "
                "it the same default in all."
            )


def _python_may_read(code: str, param: str) -> bool:
    """Whether it uses `ctx.params` in any way but to look up another, fixed name."""
    nodes, others = list(ast.walk(ast.parse(code))), set()
    for node in nodes:
        match node:
            case ast.Subscript(held, ast.Constant(key)) | ast.Call(
                ast.Attribute(held, "get"), [ast.Constant(key), *_]
            ) if key != param:
                others.add(held)
    return any(isinstance(n, ast.Attribute) and n.attr == "params" for n in set(nodes) - others)


def _renamed_input(spec: Document, params: dict[str, str]) -> Document:
    for entry in edit.input_entries(spec):
        entry.rename_params(params)
    return spec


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
            entry.rename_params(params)
        if loop := job.get("loop"):
            inner = unprefixed | {"previous": "previous"}
            loop["jobs"] = _renamed_jobs(loop, prefix, inner, params)
    return {prefix + name: job for name, job in holder["jobs"].items()}
