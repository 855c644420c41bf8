"""The operations for a Streaming step: its scripts, and Hadoop's sort between them."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from engine.code.python.modules import stamp
from engine.code.streaming import aggregate
from engine.code.streaming.files import Files, resolve_files
from engine.code.streaming.jobconf import JobConf
from engine.code.streaming.keys import HASH
from engine.code.streaming.lines import LINE, Piping, Rejoining
from engine.code.streaming.process import Script
from engine.errors import Invalid, at, shorten
from engine.ops import Code, Prunable, Shuffle
from engine.sql.expressions import Expression, Term
from engine.sql.types import Schema
from engine.steps.base import Link, Scope
from engine.steps.lowering.code import CodeStep
from engine.steps.lowering.ordering import Ordering, by_hash

NONE = "NONE"
ROLES = ("mapper", "combiner", "reducer")
_JAVA_CLASS = re.compile(r"(org|com|net)(\.[a-z]\w*)+\.[A-Z]\w+")
_IDENTITY = re.compile(r"org\.apache\.hadoop\.mapred\.lib\.Identity(Mapper|Reducer)")

#: A mapper, and any combiner and reducer.
_Phases = tuple[Piping, Piping | None, Piping | None]


def split_command(command: str) -> list[str]:
    """As in Hadoop, quotes group words, and a backslash is an ordinary character."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        return list(words)
    except ValueError:
        raise Invalid("a quote is never closed. Close it, or put it in the other kind.") from None


def streaming(
    step: CodeStep,
    scope: Scope,
    column: str,
    commands: Mapping[str, str],
    listed_files: Mapping[str, str] | list[str],
    env: Mapping[str, str],
    jobconf: Mapping[str, str],
) -> Link:
    step.require_runnable(scope)
    with at("jobconf"):
        conf = JobConf.of(jobconf)
    with at("files"):
        files = resolve_files(listed_files, scope.folder)
    scripts = dict(_scripts(commands, files, _variables(env, scope), jobconf, conf.strict))
    lines = {LINE: scope.columns[column]}
    counters = tuple(map(_counter, step.counters))
    link = Link(lines, [], counters=counters, files=tuple(_paths(files, scripts)))
    if commands["reducer"] == NONE:
        piping = _mapping(scripts.get("mapper"), conf, conf.output_joint, conf.text_output)
        return replace(link, ops=[_code(step, piping, {column: lines[LINE]}, lines)])
    aggregates = commands["reducer"].lower() == aggregate.NAME and "reducer" not in scripts
    mapping, combining, reducing = (_aggregating if aggregates else _scripted)(scripts, conf, scope)
    ops = _shuffled(step, mapping, combining, reducing, conf, scope, column)
    reason = (True, "the step has a combiner") if combining else None
    return replace(link, ops=ops, ordered=False, combiner=reason)


def _mapping(mapper: Script | None, conf: JobConf, joint: bytes | None, always: bool) -> Piping:
    """Without a `joint`, the mapper's own separator stays."""
    cut = conf.after_mapper if mapper else conf.in_input or conf.after_mapper
    before = Rejoining(conf.in_input, conf.mapper_joint) if mapper and conf.in_input else None
    after = Rejoining(cut, cut.separator if joint is None else joint, always)
    return Piping("mapper", mapper, after, before=before)


def _scripted(scripts: Mapping[str, Script], conf: JobConf, scope: Scope) -> _Phases:
    mapper, combiner, reducer = map(scripts.get, ROLES)
    for_reducer, for_output = (conf.reducer_joint, True), (conf.output_joint, conf.text_output)
    shuffled = for_reducer if reducer else for_output
    combining = reducing = None
    if combiner and scope.combine:
        combining = Piping("combiner", combiner, Rejoining(conf.after_combiner, *shuffled))
    if reducer:
        reducing = Piping("reducer", reducer, Rejoining(conf.after_reducer, *for_output))
    return _mapping(mapper, conf, *(for_reducer if combining else shuffled)), combining, reducing


def _aggregating(scripts: Mapping[str, Script], conf: JobConf, scope: Scope) -> _Phases:
    """It brings its own combiner, in place of any other."""
    mapping = _mapping(scripts.get("mapper"), conf, None, always=True)
    assert mapping.after
    cut = mapping.after.cut
    combiner = aggregate.Aggregate("combiner", cut, cut.separator)
    reducer = aggregate.Aggregate("reducer", cut, conf.output_joint)
    combining = Piping("combiner", combiner, mapping.after) if scope.combine else None
    return mapping, combining, Piping("reducer", reducer, None)


def _code(step: CodeStep, piping: Piping, incoming: Schema, outgoing: Schema) -> Code:
    code = step.operation(piping, incoming, outgoing)
    code = replace(code, file_by_file=piping.role == "mapper")
    if not isinstance(script := piping.script, Script):
        return replace(code, pure=True)
    # Not the files that a command names: naming one must not make it readable.
    files = tuple(path for path in script.files.values() if isinstance(path, Path))
    return replace(code, files=files)


def _shuffled(
    step: CodeStep,
    mapping: Piping,
    combining: Piping | None,
    reducing: Piping | None,
    conf: JobConf,
    scope: Scope,
    column: str,
) -> list[Prunable]:
    keys, lines = conf.keys, {LINE: scope.columns[column]}
    sortable = dict.fromkeys(keys.sort_columns, "BLOB") | lines
    keyed = {HASH: "INTEGER"} | sortable
    terms = [
        Term(Expression.column(key, "BLOB"), "DESC" if descends else "ASC")
        for key, descends in keys.sort_columns.items()
    ]
    order = Ordering.of(terms, replace(scope, columns=sortable))
    sort = order.select(order.clause())
    ops: list[Prunable] = [_code(step, replace(mapping, keys=keys), {column: lines[LINE]}, keyed)]
    if combining:
        ops += [sort, _code(step, replace(combining, keys=keys), lines, keyed)]
    ops += [Shuffle(keyed, replace(by_hash([HASH]), key_is_hash=True)), sort]
    if reducing:
        ops.append(_code(step, reducing, lines, lines))
    return ops


def _variables(env: Mapping[str, str], scope: Scope) -> dict[str, str]:
    for variable in env:
        if not variable or "=" in variable or "\0" in variable:
            raise Invalid(f'"{shorten(variable, 40)}" can\'t name a variable.', "env")
    params = {
        f"mrweb_param_{param}": str(value).lower() if isinstance(value, bool) else str(value)
        for param, value in scope.compiler.params.items()
    }
    return {key: text for key, text in params.items() if "\0" not in text} | dict(env)


def _scripts(
    commands: Mapping[str, str],
    files: Files,
    env: Mapping[str, str],
    jobconf: Mapping[str, str],
    strict: bool,
) -> Iterator[tuple[str, Script]]:
    for role, command in commands.items():
        if not command or _IDENTITY.fullmatch(command) or (role, command) == ("reducer", NONE):
            continue
        if command not in files and (role, command.lower()) == ("reducer", aggregate.NAME):
            continue
        if command not in files and _JAVA_CLASS.fullmatch(command):
            message = f"{command} is Java code inside Hadoop, which is not supported."
            raise Invalid(f"{message} Give a command, or use a built-in step.", role)
        with at(role):
            words = tuple(split_command(command))
        stamps = tuple(map(stamp, _named(words)))
        yield role, Script(role, command, words, files, jobconf, env, strict, stamps)


def _paths(files: Files, scripts: Mapping[str, Script]) -> Iterator[Path]:
    """The files outside the document that a result is known to depend on."""
    yield from (path for path in files.values() if isinstance(path, Path))
    for script in scripts.values():
        yield from map(Path, _named(script.words))


def _named(words: tuple[str, ...]) -> list[str]:
    # Unlike Path.is_file, this takes a word of any length.
    return [word for word in words if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113


def _counter(declared: str) -> tuple[str, str]:
    """A script's counter is declared as `until` names it: group.name."""
    group, _, name = declared.rpartition(".")
    return group or "user", name
