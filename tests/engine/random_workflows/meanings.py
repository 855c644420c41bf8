"""What each step means: a plain function from all of its rows to all of its rows."""

import copy
import hashlib
import itertools
import json
import re
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pyarrow
import Stemmer

from tests.engine.random_workflows.expressions import PARAMS, Position, column
from tests.engine.random_workflows.values import (
    KINDS,
    Table,
    Undefined,
    common_kind,
    convert,
    groups,
    key_of,
    rank,
    total,
)

#: Any list of English stop words has these, and lists differ only in other short words.
STOP_WORDS = {"a", "and", "the"}
DOUBTFUL_WORD = re.compile("(?!(a|and|the|cats?|runs?|null)$)[a-z']{1,4}")


def filter_(table, where, job):
    return replace(table, rows=[row for row in table.rows if where.of(row)])


def derive(table, expressions, job):
    for name, expression in expressions.items():
        rows = [row | {name: expression.of(row)} for row in table.rows]
        table = replace(table, columns=table.columns | {name: expression.kind}, rows=rows)
    return table


def select(table, chosen, job):
    if isinstance(chosen, list):
        rows = [{name: row[name] for name in chosen} for row in table.rows]
        return replace(table, columns={name: table.columns[name] for name in chosen}, rows=rows)
    rows = [{name: value.of(row) for name, value in chosen.items()} for row in table.rows]
    return replace(table, columns={name: value.kind for name, value in chosen.items()}, rows=rows)


def replace_column(table, old, new, expand):
    """`expand` turns a value of `old` into any number of tuples of the `new` columns."""
    columns = {}
    for name, kind in table.columns.items():
        columns |= new if name == old else {name: kind}
    rows = [
        row | dict(zip(new, values, strict=True))
        for row in table.rows
        for values in expand(row[old])
    ]
    return select(replace(table, columns=columns, rows=rows), list(columns), None)


def drop(table, names, job):
    return select(table, [name for name in table.columns if name not in names], job)


def rename(table, names, job):
    return select(
        table, {names.get(name, name): column(table, name) for name in table.columns}, job
    )


def parse_(table, settings, job):
    ((name, _),) = settings["columns"].items()

    def value(text):
        try:
            found = json.loads(text or "")
        except ValueError:
            return None
        return found.get(name) if isinstance(found, dict) else None

    rows = [row | {name: value(row[settings["column"]])} for row in table.rows]
    return replace(table, columns=table.columns | {name: "text"}, rows=rows)


def unpivot(table, settings, job):
    turned, names, values = settings["columns"], settings["names"], settings["values"]
    rows = [
        row | {names: name, values: row[name]}
        for row in table.rows
        for name in turned
        if settings["keep_nulls"] or row[name] is not None
    ]
    columns = {name: kind for name, kind in table.columns.items() if name not in turned}
    columns |= {names: "text", values: table.columns[turned[0]]}
    return select(replace(table, columns=columns, rows=rows), list(columns), job)


def pivot(table, settings, job):
    across, value, listed = settings["across"], settings["value"], settings["columns"]

    def cell(wanted):
        return replace(value, of=lambda rows: value.of([r for r in rows if wanted(across.of(r))]))

    values = {str(each): cell(lambda found, each=each: found == each) for each in listed}
    values[settings["others"]] = cell(lambda found: found not in listed)
    return aggregate(table, {"by": settings["by"], "values": values}, job)


def sample(table, settings, job):
    if table.named("float", "list"):
        raise Undefined("how these are written as text")

    def md5(text):
        return hashlib.md5(text.encode()).hexdigest()

    def text(value):
        return "" if value is None else f"={str(value).lower() if type(value) is bool else value}"

    by, seen, drawn = settings.get("by"), Counter(), []
    for row in table.rows:
        draw = md5(
            "\x1f".join([str(settings["seed"]), *(text(row[n]) for n in by or table.columns)])
        )
        seen[draw] += 1
        drawn.append((draw if by else md5(f"{draw}{seen[draw]}"), row))
    if "n" in settings:
        rows = [row for _, row in sorted(drawn, key=lambda pair: pair[0])[: settings["n"]]]
    else:
        assert settings["share"] == "75%"
        rows = [row for draw, row in drawn if draw < "c"]
    return replace(table, rows=rows, ordered=table.ordered and bool(by))


def sql(table, query, job):
    for step in query.steps:
        table = job.apply(table, step)
    return table


def explode(table, name, job):
    if isinstance(name, dict):
        columns = {name["column"]: "text", name["position"]: "int"}
        return replace_column(
            table, name["column"], columns, lambda items: zip(items or [], itertools.count(1))
        )
    return replace_column(table, name, {name: "text"}, lambda items: zip(items or []))


def tokenize(table, settings, job):
    def tokens(text):
        text = (text or "").lower() if settings["lowercase"] else text or ""
        return zip(re.findall(settings.get("pattern", r"[^\W_]+"), text))

    return replace_column(table, settings["column"], {settings["into"]: "text"}, tokens)


def stopwords(table, settings, job):
    name, words = settings["column"], settings.get("words", STOP_WORDS)
    lowered = [((row[name] or "").lower(), row) for row in table.rows]
    if "language" in settings and any(DOUBTFUL_WORD.fullmatch(word) for word, _ in lowered):
        raise Undefined("which words are common in English")
    return replace(table, rows=[row for word, row in lowered if word not in words])


def stem(table, settings, job):
    name, stemmer = settings["column"], Stemmer.Stemmer(settings["language"])
    return replace_column(table, name, {name: "text"}, lambda w: [[w and stemmer.stemWord(w)]])


def split(table, settings, job):
    wanted = settings["columns"]

    def records(line):
        if line is None:
            raise Undefined("how many fields a null has")
        fields = line.split(settings["separator"])
        if len(fields) != settings["fields"]:
            return []
        try:
            return [[parse(fields[c["field"] - 1], c["type"]) for c in wanted.values()]]
        except ValueError:
            job.reject(line)
            return []

    columns = {name: KINDS[field["type"]] for name, field in wanted.items()}
    return replace_column(table, settings["column"], columns, records)


def parse(text, type_):
    if type_ == "varchar":
        return text
    if text != text.strip():
        raise Undefined("whether a number may be padded")
    return {"bigint": int, "double": float}[type_](text) if text else None


def regex(table, settings, job):
    pattern = re.compile(settings["pattern"])
    types = dict.fromkeys(pattern.groupindex, "varchar") | settings["types"]

    def records(line):
        if line is None:
            raise Undefined("whether a null is unmatched")
        if match := pattern.search(line):
            return [[parse(match[name], type_) for name, type_ in types.items()]]
        if settings["unmatched"] == "reject" and line.strip():
            job.reject(line)
        return []

    columns = {name: KINDS[type_] for name, type_ in types.items()}
    return replace_column(table, settings["column"], columns, records)


def counter(table, settings, job):
    rows = filter_(table, settings["where"], job).rows if "where" in settings else table.rows
    amounts = [settings["add"].of(row) if "add" in settings else 1 for row in rows]
    job.count(settings["name"], total([amount for amount in amounts if amount is not None]))
    return table


def check(table, settings, job):
    rows = filter_(table, settings["where"], job).rows if "where" in settings else table.rows
    if "expect" in settings:
        offending = [row for row in rows if not settings["expect"].of(row)]
    elif "unique" in settings:
        offending = [row for same in groups(rows, settings["unique"]) if same[1:] for row in same]
    else:
        offending = join(
            replace(table, rows=rows), settings["references"] | {"how": "anti"}, job
        ).rows
    job.checks[settings["name"]] = (len(rows), len(offending))
    return table


def output(table, settings, job):
    written = filter_(table, settings["where"], job) if "where" in settings else table
    written = select(written, settings["select"], job) if "select" in settings else written
    job.outputs[settings["name"]] = written
    return table


def load(settings, job):
    functions = {}
    exec(settings["code"], functions)
    ctx = SimpleNamespace(config=settings["config"], params=PARAMS, count=job.count)
    return functions, ctx


def yielded(results, settings):
    """Copies each row as it is yielded, since rows pass by value."""
    types = settings["columns"]
    rows = [
        copy.deepcopy(row if isinstance(row, dict) else dict(zip(types, row, strict=True)))
        for row in results
    ]
    if any(t == "bigint" and abs(row[n] or 0) >= 2**63 for n, t in types.items() for row in rows):
        raise Undefined("a bigint overflows")
    return {"columns": {name: KINDS[type_] for name, type_ in types.items()}, "rows": rows}


def python(table, settings, job):
    functions, ctx = load(settings, job)

    def results():
        if "batch" in functions:
            if table.rows:
                names = settings["columns"]
                rows = pyarrow.Table.from_pylist([{n: r[n] for n in names} for r in table.rows])
                yield from functions["batch"](rows, ctx).to_pylist()
            return
        functions.get("setup", id)(ctx)
        for row in table.rows:
            yield from functions["mapper"](copy.deepcopy(row), ctx)
        yield from functions.get("cleanup", lambda ctx: [])(ctx)

    return replace(table, **yielded(results(), settings))


def reduce(table, settings, job):
    functions, ctx = load(settings, job)

    def results():
        for rows in groups(table.rows, settings["by"]):
            if "order" in settings:
                rows = in_order(replace(table, rows=rows), settings["order"])
            key = {name: rows[0][name] for name in settings["by"]}
            yield from functions["reducer"](key, iter(copy.deepcopy(rows)), ctx)

    return Table(**yielded(results(), settings), ordered=False, signed=False)


def aggregate(table, settings, job):
    by, values = settings["by"], settings["values"]
    if isinstance(by, dict):
        table, by = derive(table, by, job), list(by)
    levels = [by[:n] for n in range(len(by) + 1)] if settings.get("rollup") else [by]
    rows = [
        {name: group[0][name] if name in level else None for name in by}
        | {name: v.of(group) for name, v in values.items()}
        for level in levels
        for group in (groups(table.rows, level) if level else [table.rows])
    ]
    columns = {name: table.columns[name] for name in by} | {n: v.kind for n, v in values.items()}
    return Table(columns, rows, ordered=False, signed=False)


def sort_key(row, order):
    return [rank(entry.value.of(row)) for entry in order]


def in_order(table, order):
    """Nulls are last either way. Ties keep the incoming order, or go by the columns in turn."""
    rows = table.rows
    if not table.ordered:
        rows = sorted(rows, key=lambda row: key_of(row, table.columns))
    for entry in reversed(order):
        nulls = [row for row in rows if entry.value.of(row) is None]
        rows = [row for row in rows if entry.value.of(row) is not None]
        rows.sort(key=lambda row, of=entry.value.of: rank(of(row)), reverse=entry.descending)
        rows += nulls
    return rows


def sort(table, order, job):
    return replace(table, rows=in_order(table, order), ordered=True)


def top(table, settings, job):
    n = PARAMS["limit"] if settings["n"] == "$limit" else settings["n"]
    rows = [
        row
        for group in groups(table.rows, settings["by"])
        for row in in_order(replace(table, rows=group), settings["order"])[:n]
    ]
    return Table(table.columns, rows, ordered=True, signed=table.signed and table.ordered)


def distinct(table, settings, job):
    found = groups(table.rows, settings.get("by", table.columns))
    rows = [in_order(replace(table, rows=group), [])[0] for group in found]
    return Table(table.columns, rows, ordered=False, signed=False)


def window(table, settings, job):
    order, values, result = settings["order"], settings["values"], []
    for group in groups(table.rows, settings["by"]):
        rows = in_order(replace(table, rows=group), order)
        keys = [sort_key(row, order) for row in rows]
        for index, (row, key) in enumerate(zip(rows, keys, strict=True)):
            peers = range(keys.index(key), keys.index(key) + keys.count(key))
            frame = rows[: peers.stop]
            if "frame" in settings:
                frame = rows[max(0, index - int(settings["frame"].split()[1])) : index + 1]
            at = Position(rows, index, peers, frame)
            result.append(row | {name: value.of(at) for name, value in values.items()})
    columns = table.columns | {name: value.kind for name, value in values.items()}
    return Table(columns, result, ordered=False, signed=False)


def join(ours, settings, job):
    theirs, how, by = job.source(settings["with"]), settings["how"], settings.get("by", {})
    by = by if isinstance(by, dict) else dict(zip(by, by, strict=True))
    kinds = {a: common_kind(ours.columns[a], theirs.columns[b]) for a, b in by.items()}
    added = {settings.get("prefix", "") + n: n for n in theirs.columns if n not in by.values()}

    def match(our, their):
        pairs = [(convert(our[a], kinds[a]), convert(their[b], kinds[a])) for a, b in by.items()]
        met = "where" not in settings or settings["where"].of(joined(our, their))
        return met and all(a is not None and rank(a) == rank(b) for a, b in pairs)

    def latest(our, found):
        ((now, then),) = settings["at"].items()
        earlier = [t for t in found if None not in (our[now], t[then]) and t[then] <= our[now]]
        in_turn = in_order(replace(theirs, rows=earlier), [])
        return sorted(in_turn, key=lambda their: their[then])[-1:]

    def joined(our, their):
        return our | {new: their.get(old) for new, old in added.items()}

    matches = [(our, [their for their in theirs.rows if match(our, their)]) for our in ours.rows]
    if how == "asof":
        matches = [(our, latest(our, found)) for our, found in matches]
    if how in ("semi", "anti"):
        rows = [our for our, found in matches if bool(found) == (how == "semi")]
        return replace(ours, rows=rows, ordered=False)
    missing = [{}] if how in ("left", "full", "asof") else []
    rows = [joined(our, their) for our, found in matches for their in found or missing]
    columns = ours.columns | {new: theirs.columns[old] for new, old in added.items()}
    if how == "full":
        rows += [
            joined(dict.fromkeys(ours.columns) | {a: their[b] for a, b in by.items()}, their)
            for their in theirs.rows
            if not any(match(our, their) for our in ours.rows)
        ]
        rows = [row | {a: convert(row[a], kind) for a, kind in kinds.items()} for row in rows]
        columns |= kinds
    signed = ours.signed and theirs.signed and how != "asof"
    return Table(columns, rows, ordered=False, signed=signed)


MEANINGS = {
    function.__name__.rstrip("_"): function
    for function in (
        *(split, regex, filter_, derive, select, explode, tokenize, stopwords, stem, counter),
        *(check, drop, rename, parse_, unpivot, pivot, sample, sql),
        *(python, output, aggregate, distinct, sort, top, window, join, reduce),
    )
}
