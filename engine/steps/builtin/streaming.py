import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, PlainValidator

from engine.code.streaming.files import Files, resolve_files
from engine.code.streaming.jobconf import JobConf
from engine.code.streaming.lines import LINE, Piping
from engine.code.streaming.process import Script
from engine.errors import Invalid, at, shorten
from engine.ops import Code, Prunable, Shuffle
from engine.sql.expressions import Expression, Term
from engine.sql.types import Schema
from engine.steps.base import Link, Scope, Step
from engine.steps.lowering.ordering import Ordering, by_hash
from engine.steps.settings import COUNTERS, PURE, setting

NONE = "NONE"
_ROLES = ("mapper", "combiner", "reducer")
_JAVA_CLASS = re.compile(r"(org|com|net)(\.[a-z]\w*)+\.[A-Z]\w+")
_IDENTITY = re.compile(r"org\.apache\.hadoop\.mapred\.lib\.Identity(Mapper|Reducer)")


def _as_text(value: object) -> object:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("a process can't be given a NUL character. Remove it.")
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _files(value: object) -> object:
    files = [value] if isinstance(value, str) else value
    if isinstance(files, list | dict):
        texts = files.values() if isinstance(files, dict) else files
        if all(isinstance(text, str) for text in texts):
            return files
    raise ValueError("give a list of paths, or a mapping of each file's name to its text.")


#: YAML reads `2` and `false` as values, and a process takes only text.
Text = Annotated[str, BeforeValidator(_as_text)]
_Listed = dict[str, str] | list[str]
FilesSetting = Annotated[_Listed, PlainValidator(_files, json_schema_input_type=_Listed | str)]


def split_command(command: str) -> list[str]:
    """As in Hadoop, quotes group words, and a backslash is an ordinary character."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        return list(words)
    except ValueError:
        raise Invalid("a quote is never closed. Close it, or put it in the other kind.") from None


class Streaming(Step):
    """Runs Hadoop Streaming scripts, in any language, over lines of text."""

    kind = "streaming"
    phase = "shuffle"
    is_code = True
    example = {"mapper": "cut -f1", "reducer": "uniq -c"}

    mapper: Text | None = setting(
        "text", "A command, such as python3 mapper.py. Without one, lines pass as they are.", None
    )
    combiner: Text | None = setting("text", "A command for each mapper's sorted lines.", None)
    reducer: Text | None = setting(
        "text", "A command for lines sorted by key. NONE leaves out the sort too.", None
    )
    files: FilesSetting = setting("files", "Scripts and data for the commands' working folder.", {})
    env: dict[str, Text] = setting("mapping", "Environment variables for the commands.", {})
    jobconf: dict[str, Text] = setting(
        "mapping", "Hadoop's -D properties, such as stream.num.map.output.key.fields.", {}
    )
    column: str = setting("column", "The text or bytes that the mapper reads.", LINE)
    counters: list[str] = COUNTERS
    pure: bool = PURE

    def bind(self, scope: Scope) -> Link:
        column = scope.column(self.column, "column")
        if scope.columns[column] != "BLOB":
            scope.text_column(column)
        with at("jobconf"):
            conf = JobConf.of(self.jobconf)
        with at("files"):
            files = resolve_files(self.files, scope.folder)
        scripts = dict(self._scripts(files, self._variables(scope), conf.strict))
        lines = {LINE: scope.columns[column]}
        counters = tuple(map(_counter, self.counters))
        link = Link(lines, [], counters=counters, files=tuple(_paths(files, scripts)))
        if (self.reducer or "").strip() == NONE:
            mapper = scripts.get("mapper")
            piping = Piping(mapper, conf.after_mapper, conf.output_joint)
            return replace(link, ops=[self._code(piping, {column: lines[LINE]}, lines)])
        if not scope.combine:
            scripts.pop("combiner", None)
        reason = (True, "the step has a combiner") if "combiner" in scripts else None
        ops = self._shuffled(scripts, conf, scope, column)
        return replace(link, ops=ops, ordered=False, combiner=reason)

    def _code(self, piping: Piping, incoming: Schema, outgoing: Schema) -> Code:
        role = piping.script and piping.script.role
        return Code(
            piping, incoming, outgoing, self.pure or not role, file_by_file=role == "mapper"
        )

    def _shuffled(
        self, scripts: Mapping[str, Script], conf: JobConf, scope: Scope, column: str
    ) -> list[Prunable]:
        mapper, combiner, reducer = map(scripts.get, _ROLES)
        keys, lines = conf.keys, {LINE: scope.columns[column]}
        sortable = dict.fromkeys(keys.sort_columns, "BLOB") | lines
        keyed = dict.fromkeys(keys.partition_columns, "BLOB") | sortable
        terms = [
            Term(Expression.column(key, "BLOB"), "DESC" if descends else "ASC")
            for key, descends in keys.sort_columns.items()
        ]
        order = Ordering.of(terms, replace(scope, columns=sortable))
        sort = order.select(order.clause())
        last_joint = conf.reducer_joint if reducer else conf.output_joint

        mapping = Piping(
            mapper, conf.after_mapper, conf.reducer_joint if combiner else last_joint, keys
        )
        ops: list[Prunable] = [self._code(mapping, {column: lines[LINE]}, keyed)]
        if combiner:
            combining = Piping(combiner, conf.after_combiner, last_joint, keys)
            ops += [sort, self._code(combining, lines, keyed)]
        ops += [Shuffle(keyed, by_hash(list(keys.partition_columns))), sort]
        if reducer:
            reducing = Piping(reducer, conf.after_reducer, conf.output_joint)
            ops.append(self._code(reducing, lines, lines))
        return ops

    def _variables(self, scope: Scope) -> dict[str, str]:
        for variable in self.env:
            if not variable or "=" in variable or "\0" in variable:
                raise Invalid(f'"{shorten(variable, 40)}" can\'t name a variable.', "env")
        params = {
            f"mrweb_param_{param}": str(value).lower() if isinstance(value, bool) else str(value)
            for param, value in scope.compiler.params.items()
        }
        return {key: text for key, text in params.items() if "\0" not in text} | self.env

    def _scripts(
        self, files: Files, env: Mapping[str, str], strict: bool
    ) -> Iterator[tuple[str, Script]]:
        for role in _ROLES:
            command = (getattr(self, role) or "").strip()
            if not command or _IDENTITY.fullmatch(command) or (role, command) == ("reducer", NONE):
                continue
            if command not in files and (command == "aggregate" or _JAVA_CLASS.fullmatch(command)):
                message = f"{command} is Java code inside Hadoop, which is not supported."
                raise Invalid(f"{message} Give a command, or use a built-in step.", role)
            with at(role):
                words = tuple(split_command(command))
            yield role, Script(role, command, words, files, self.jobconf, env, strict)


def _paths(files: Files, scripts: Mapping[str, Script]) -> Iterator[Path]:
    """The files outside the document that a result is known to depend on."""
    yield from (path for path in files.values() if isinstance(path, Path))
    for script in scripts.values():
        # Unlike Path.is_file, this takes a word of any length.
        named = (word for word in script.words if word.startswith("/") and os.path.isfile(word))  # noqa: PTH113
        yield from map(Path, named)


def _counter(declared: str) -> tuple[str, str]:
    """A script's counter is declared as `until` names it: group.name."""
    group, _, name = declared.rpartition(".")
    return group or "user", name
