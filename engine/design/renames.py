"""Carries a new name for a column, a parameter or a counter to all that used the old one."""

import copy
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.design.describe import describe
from engine.errors import Invalid
from engine.ids import PREVIOUS
from engine.inputs import Location
from engine.sql import syntax
from engine.sql.text import name as quoted
from engine.steps.registry import KINDS, is_code
from engine.storage.connections import ONLY_FILES, Connections
from engine.workflow import edit

Document = dict[str, Any]
#: New names, by the old ones in lower case.
Names = dict[str, str]

_BEFORE = "SELECT 1 ORDER BY "  # which takes an expression, with or without a direction
_IDENTIFIER = re.compile(rb'"(?:[^"]|"")*"|[\w$\x80-\xff]+')
#: The widgets of settings whose keys are the names of new columns.
_DEFINING = ("expressions", "selection", "grouping", "fields")


def rename_parameter(document: Document, old: str, new: str) -> Document:
    document, names = copy.deepcopy(document), {old.lower(): new}
    for spec in edit.inputs(document).values():
        for entry in edit.input_entries(spec):
            entry.rename_params(names)
    chains = edit.section(document, "chains").values()
    unshadowed = [c for c in chains if old.lower() not in map(str.lower, edit.section(c, "params"))]
    for holder in (document, *unshadowed, *(job for _, job in edit.jobs(document))):
        for entry in edit.job_entries(holder):
            entry.rename_params(names)
        for step in edit.listed(edit.section(holder).get("steps")):
            given = edit.section(step, "use", "params")
            given |= {k: f"${new}" for k, v in given.items() if str(v).lower() == f"${old.lower()}"}
    return document


def rename_counter(document: Document, job: str, old: str, new: str) -> Document:
    document = copy.deepcopy(document)
    loop = edit.section(document, "jobs", job.partition("/")[0], "loop")
    if "until" in loop:
        loop["until"] = _in_sql(loop["until"], {old.lower(): new})
    return document


def rename_column(
    document: Document,
    before: Document,
    inputs: Mapping[str, Location],
    job: str,
    start: int,
    old: str,
    new: str,
    connections: Connections = ONLY_FILES,
) -> Document:
    """The column reaches the job's step `start`, counted from 0, under its new name.

    `before` has the same steps, with the old name throughout. It tells how far the column goes.
    """
    described = describe(before, inputs, connections=connections)
    renaming = _Renaming(copy.deepcopy(document), described, job, start, {old.lower(): new})
    for id_ in renaming.jobs:
        renaming.follow(id_)
    return renaming.document


@dataclass
class _Renaming:
    document: Document
    described: dict[str, Any]
    origin: str
    start: int
    names: Names
    #: What is renamed in the rows of each job, and of each job.output, in lower case.
    _leaving: dict[str, Names] = field(default_factory=dict)

    @functools.cached_property
    def jobs(self) -> dict[str, dict[str, Any]]:
        return dict(edit.jobs(self.document))

    def follow(self, id_: str) -> None:
        if id_.lower() in self._leaving:
            return
        self._leaving[id_.lower()] = {}  # a draft may have a cycle
        job, steps = self.jobs[id_], list[Any]()
        names = self._entering(id_)
        if last := edit.section(job, "loop").get("next"):
            names = self._source(f"{id_}/", str(last))
        elif names and len(_references(job.get("from"))) > 1:
            steps, names = self._stacked(id_, names)
        given = job.get("steps")
        for index, step in enumerate([*(given if isinstance(given, list) else ()), None]):
            if (id_, index) == (self.origin, self.start):
                names = self.names
                _in_later_entries(steps[-1] if steps else None, names)
            if step is None:
                continue
            if names and any(
                is_code(kind) or kind in ("sql", "use") for kind in edit.section(step)
            ):
                # Code, queries and chains aren't rewritten, so they get the name they know.
                known = self._columns(id_, index) or {}
                steps.append({"rename": {new: known.get(old, old) for old, new in names.items()}})
                names = {}
            steps.append(step)
            names = self._through(id_, index, step, names)
        if len(steps) > len(given if isinstance(given, list) else ()):
            job["steps"] = steps
        self._leaving[id_.lower()] = names

    def _entering(self, id_: str) -> Names:
        sources = _references(self.jobs.get(id_, {}).get("from"))
        return {old: new for each in sources for old, new in self._source(id_, each).items()}

    def _stacked(self, id_: str, names: Names) -> tuple[list[Any], Names]:
        """Where only some sources have the new name, two columns must become one again."""
        if all(self._source(id_, each) == names for each in _references(self.jobs[id_]["from"])):
            return [], names
        known = self._columns(id_, 0) or {}
        back = {new: known.get(old, old) for old, new in names.items()}
        others = [
            each for each in _references(self.jobs[id_]["from"]) if not self._source(id_, each)
        ]
        if not any(self._source_has(id_, each, old) for each in others for old in names):
            return [], names
        merged = {old: f"coalesce({_spelled(new)}, {_spelled(old)})" for new, old in back.items()}
        return [{"derive": merged}, {"drop": list(back)}], {}

    def _job_named(self, reader: str, name: str) -> str | None:
        ids = {id_.lower(): id_ for id_ in self.jobs}
        return ids.get(f"{reader.rpartition('/')[0]}/{name}".lower()) or ids.get(name.lower())

    def _source(self, reader: str, reference: str) -> Names:
        name, dot, output = reference.lower().partition(".")
        if name == PREVIOUS:
            return self._entering(reader.rpartition("/")[0])
        if (id_ := self._job_named(reader, name)) is None:
            return {}
        self.follow(id_)
        return self._leaving.get(id_.lower() + dot + output, {})

    def _source_has(self, reader: str, reference: str, column: str) -> bool:
        name, _, output = reference.lower().partition(".")
        inputs = {key.lower(): columns for key, columns in self.described["inputs"].items()}
        columns = inputs.get(name)
        if job := self.described["jobs"].get(self._job_named(reader, name)):
            outputs = {key.lower(): columns for key, columns in job["outputs"].items()}
            columns = outputs.get(output) or job["columns"][-1]
        return any(each["name"].lower() == column for each in columns or ())

    def _columns(self, id_: str, index: int) -> Names | None:
        """Those that reached a step before the rename; None after a step with a problem."""
        every = self.described["jobs"].get(id_, {}).get("columns", [])
        columns = every[index] if index < len(every) else None
        return None if columns is None else {c["name"].lower(): c["name"] for c in columns}

    def _through(self, id_: str, index: int, step: object, ours: Names) -> Names:
        """Rewrites a step, and gives what is renamed in the rows that leave it."""
        kind = next(iter(edit.section(step)), "")
        if kind not in KINDS:
            return ours
        entries = list(edit.step_entries(step))
        sources = [text for entry in entries if entry.role == "source" for text in entry.texts]
        theirs = {o: n for each in sources for o, n in self._source(id_, each).items()}
        prefix = str(edit.section(step, kind).get("prefix", ""))
        incoming, outgoing = self._columns(id_, index) or {}, self._columns(id_, index + 1)
        names = dict(ours)
        for old, new in theirs.items() if kind == "join" else ():
            if prefix.lower() + old not in incoming:
                names[prefix.lower() + old] = prefix + new
        _spell_out_defaults(step, kind, names)
        defined: set[str] = set()
        for entry in edit.step_entries(step):
            value, widget = entry.holder[entry.key], entry.widget
            if widget == "keys":
                entry.holder[entry.key] = _in_keys(value, ours, theirs)
            elif widget == "renames" and isinstance(value, dict):
                entry.holder[entry.key] = {names.get(k.lower(), k): v for k, v in value.items()}
                defined.update(str(each).lower() for each in value.values())
            elif widget in _DEFINING and isinstance(value, dict):
                entry.holder[entry.key] = _in_definitions(value, names, kind == "derive")
                defined.update(each.lower() for each in entry.holder[entry.key])
            elif widget in ("column", "columns", "selection", "grouping"):
                entry.rewrite(lambda text: names.get(text.lower(), text))
            elif widget in ("expression", "order") and entry.key != "within":
                entry.rewrite(functools.partial(_in_sql, names=names))
        kept = {old: new for old, new in names.items() if old not in defined}
        for entry in entries:
            for output in entry.texts if entry.role == "output" else ():
                written = self.described["jobs"].get(id_, {}).get("outputs", {}).get(output, [])
                columns = {column["name"].lower() for column in written}
                own = {old: new for old, new in kept.items() if old in columns}
                self._leaving[f"{id_}.{output}".lower()] = own
                return names
        return {old: new for old, new in kept.items() if outgoing is None or old in outgoing}


def _references(value: object) -> list[str]:
    each = value if isinstance(value, list) else [value]
    return [text for text in each if isinstance(text, str)]


def _spell_out_defaults(step: Any, kind: str, names: Names) -> None:
    """A setting that was left out may stand for a renamed column, as `line` does in `split`."""
    model = KINDS[kind]
    for key, each in model.model_fields.items():
        is_column = edit.section(each.json_schema_extra).get("x-widget") == "column"
        if is_column and each.default in names:
            if not isinstance(step[kind], dict):
                step[kind] = {} if step[kind] is None else {model.shorthand: step[kind]}
            step[kind].setdefault(key, each.default)


def _in_keys(value: object, ours: Names, theirs: Names) -> object:
    if isinstance(value, dict):
        pairs = [(our, str(their)) for our, their in value.items()]
    else:
        pairs = [(key, key) for key in _references(value)]
    renamed = [(ours.get(a.lower(), a), theirs.get(b.lower(), b)) for a, b in pairs]
    if renamed == pairs:
        return value
    return [a for a, _ in renamed] if all(a == b for a, b in renamed) else dict(renamed)


def _in_definitions(value: dict[str, Any], names: Names, replaces: bool) -> dict[str, Any]:
    """An entry that passes the column on, or `replaces` it, takes the new name too."""
    result = {}
    for key, text in value.items():
        follows = replaces or text in (key, quoted(key))
        result[names.get(key.lower(), key) if follows else key] = _in_sql(text, names)
    return result


def _in_later_entries(step: object, names: Names) -> None:
    """Each expression of a derive step can use those before it."""
    columns = edit.section(step, "derive")
    keys = list(columns)
    for new in set(names.values()) & set(keys):
        columns |= {key: _in_sql(columns[key], names) for key in keys[keys.index(new) + 1 :]}


def _in_sql(text: Any, names: Names) -> Any:
    """Replaces the names where the parser found columns, and leaves the rest as it was typed."""
    if not names or not isinstance(text, str):
        return text
    try:
        tree = syntax.parse_query(_BEFORE + text)
    except Invalid:
        return text
    free, result = {each.lower() for each in syntax.free_names(tree)}, (_BEFORE + text).encode()
    starts = {
        node["query_location"]
        for node in syntax.walk(tree)
        if node["class"] == "COLUMN_REF" or len(node.get("qualified_name", {}).get("path", ())) > 1
    }
    for start in sorted((each for each in starts if each < len(result)), reverse=True):
        if found := _IDENTIFIER.match(result, start):
            word = found[0].decode().removeprefix('"').removesuffix('"').replace('""', '"').lower()
            if word in names and word in free:
                result = result[:start] + _spelled(names[word]).encode() + result[found.end() :]
    return result.decode().removeprefix(_BEFORE)


def _spelled(column: str) -> str:
    """With quotes only if it needs them."""
    try:
        is_plain = syntax.parse(column).get("column_names") == [column]
    except Invalid:
        is_plain = False
    return column if is_plain else quoted(column)
