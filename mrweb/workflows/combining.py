"""Several workflows as one, so that their jobs over the same dataset share a scan."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError

from engine.steps.registry import is_code
from mrweb.accounts.gate import code_steps
from mrweb.runs.models import Json
from mrweb.runs.submission import declared_params

COMBINED = "Combined from"
# Quoted text comes first, so that a $name inside it is passed over.
PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|\$(\w+)""")
FILES_PARAMETER = re.compile(r"\$\{(\w+)\}")
# These steps' text is patterns and words, in which $ is only a character.
WITHOUT_EXPRESSIONS = ("split", "regex", "tokenize", "stopwords", "stem")


def combine(name: str, documents: Sequence[Json]) -> Json:
    """Jobs and outputs get their workflow's prefix. Equal inputs and parameters become one."""
    params: Json = {}
    inputs: Json = {}
    jobs: Json = {}
    clashing = _clashing_params(documents)
    for document, prefix in zip(documents, prefixes(documents), strict=True):
        names = Names(prefix)
        for key, default in declared_params(document).items():
            if key.lower() in clashing:
                _refuse_renaming_under_code(document, key)
                names.params[key.lower()] = prefix + key
            params[names.params.get(key.lower(), key)] = default
        for key, spec in document["inputs"].items():
            names.inputs[key.lower()] = _share(inputs, key, names.input(spec), prefix)
        jobs |= names.jobs(document["jobs"])
    sources = ", ".join(each.get("name") or "an untitled workflow" for each in documents)
    head = {"format": 1, "name": name, "description": f"{COMBINED} {sources}."}
    return head | ({"params": params} if params else {}) | {"inputs": inputs, "jobs": jobs}


def prefixes(documents: Sequence[Json]) -> list[str]:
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


def reading(spec: Json) -> Json:
    """What decides whether two inputs can share a scan."""
    return {key: value for key, value in spec.items() if key != "description"}


def _share(inputs: Json, name: str, spec: Json, prefix: str) -> str:
    for existing, other in inputs.items():
        if reading(other) == reading(spec):
            return existing
    name = prefix + name if name.lower() in map(str.lower, inputs) else name
    inputs[name] = spec
    return name


def _clashing_params(documents: Sequence[Json]) -> set[str]:
    declared = {
        (key, repr(default)) for each in documents for key, default in declared_params(each).items()
    }
    return {key for key, count in Counter(key.lower() for key, _ in declared).items() if count > 1}


def _refuse_renaming_under_code(document: Json, param: str) -> None:
    if any(param in str(settings) for _, settings in code_steps(document)):
        raise ValidationError(
            f"These workflows give the parameter {param} different defaults, and the code in "
            f"{document.get('name') or 'one of them'} may read it by that name. Rename it in one "
            "of them, or give it the same default in all."
        )


@dataclass
class Names:
    """One workflow's names in the combined one. `inputs` and `params` are keyed in lower case."""

    prefix: str
    inputs: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)

    def input(self, spec: Json) -> Json:
        def renamed(match: re.Match[str]) -> str:
            return "${" + self.params.get(match[1].lower(), match[1]) + "}"

        files = spec.get("files")
        return spec | {"files": FILES_PARAMETER.sub(renamed, files)} if files else spec

    def jobs(self, jobs: Json, in_loop: bool = False) -> Json:
        return {self.prefix + name: self._job(job, in_loop) for name, job in jobs.items()}

    def _job(self, job: Json, in_loop: bool) -> Json:
        renamed: Json = self._settings(job)
        for key in job.keys() & {"from", "after"}:
            renamed[key] = self._source(job[key], in_loop)
        if loop := job.get("loop"):
            inner = {"next": self.prefix + loop["next"], "jobs": self.jobs(loop["jobs"], True)}
            renamed["loop"] = self._settings(loop) | inner
        if steps := job.get("steps"):
            renamed["steps"] = [self._step(step, in_loop) for step in steps]
        return renamed

    def _step(self, step: Json | str, in_loop: bool) -> Json | str:
        if isinstance(step, str) or is_code(next(iter(step))):
            return step
        ((kind, settings),) = step.items()
        settings = self._settings(settings, expressions=kind not in WITHOUT_EXPRESSIONS)
        if kind == "join":
            settings["with"] = self._source(settings["with"], in_loop)
        elif kind == "output" and isinstance(settings, str):
            settings = self.prefix + settings
        elif kind == "output":
            settings["name"] = self.prefix + settings["name"]
        return {kind: settings}

    def _source(self, source: str | list[str], in_loop: bool) -> Any:
        if isinstance(source, list):
            return [self._source(each, in_loop) for each in source]
        if in_loop and source.lower() == "previous":
            return source
        prefixed = ".".join(self.prefix + part for part in source.split("."))
        return self.inputs.get(source.lower(), prefixed)

    def _settings(self, value: Any, expressions: bool = True) -> Any:
        """A copy of `value` with its parameters renamed."""
        if isinstance(value, dict):
            return {key: self._settings(each, expressions) for key, each in value.items()}
        if isinstance(value, list):
            return [self._settings(each, expressions) for each in value]
        if isinstance(value, str) and (expressions or PARAMETER.fullmatch(value)):
            return PARAMETER.sub(self._parameter, value)
        return value

    def _parameter(self, match: re.Match[str]) -> str:
        renamed = self.params.get((match[1] or "").lower())
        return f"${renamed}" if renamed else match[0]
