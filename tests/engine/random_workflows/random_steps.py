"""Random steps that fit the rows before them."""

from dataclasses import dataclass

from tests.engine.random_workflows import expressions
from tests.engine.random_workflows.expressions import SCALARS, Ordering, column, quoted, scalar
from tests.engine.random_workflows.values import SQL_TYPES, Table, Undefined

# Few names, so that steps often replace a column and jobs often give one name different types.
NAMES = [*"abcdefgh", "line", "word", "Total", "two words", "名前"]

MAPPER = """
def setup(ctx):
    ctx.config["seen"] = 0

def mapper(row, ctx):
    ctx.config["seen"] += 1
    row = {name: row[name] for name in ctx.config["kept"]} | {ctx.config["new"]: 0}
    for _ in range(ctx.params["limit"] if row[ctx.config["kept"][0]] else 1):
        row[ctx.config["new"]] += 1
        yield tuple(row.values()) if ctx.config["tuples"] else row

def cleanup(ctx):
    ctx.count("mapped", ctx.config["seen"])
    yield from ()
"""
BATCH = """
def batch(table, ctx):
    ctx.count("batched", table.num_rows)
    table = table.select(ctx.config["kept"])
    return table.filter(table[0].is_valid())
"""
SUMMING_REDUCER = """
def reducer(key, rows, ctx):
    ctx.count("groups")
    yield key | {ctx.config["summed"]: sum(row[ctx.config["summed"]] or 0 for row in rows)}
"""
COMBINER = """
def combiner(key, rows, ctx):
    rows = list(rows)
    yield rows[0] | {ctx.config["summed"]: sum(row[ctx.config["summed"]] or 0 for row in rows)}
"""
# It leaves the rest of a group unread.
NUMBERING_REDUCER = """
def reducer(key, rows, ctx):
    for number, row in zip(range(ctx.config["most"]), rows):
        yield row | {ctx.config["new"]: number}
"""


@dataclass(frozen=True)
class Query:
    """SQL for the engine, and the steps that do the same for the interpreter."""

    sql: str
    steps: list


class Steps:
    """A method for each kind of step, which gives its settings or raises Undefined."""

    WEIGHTS = {
        **dict.fromkeys(["split", "regex", "tokenize", "stopwords", "stem"], 2),
        **dict.fromkeys(["select", "python", "distinct", "sort", "top", "window", "reduce"], 2),
        **dict.fromkeys(["check", "filter", "derive", "counter", "output", "aggregate"], 3),
        **dict.fromkeys(["drop", "rename", "parse", "unpivot", "pivot", "sample"], 2),
        "sql": 4,
        # These often find no column that fits.
        **dict.fromkeys(["explode", "join"], 8),
    }

    def __init__(self, random, table, job, serial):
        self.random, self.table, self.job, self.serial = random, table, job, serial

    def any(self, kinds=None):
        (kind,) = self.random.choices(
            kinds or list(self.WEIGHTS), None if kinds else self.WEIGHTS.values()
        )
        return {kind: getattr(self, kind)()}

    def chance(self, probability):
        return self.random.random() < probability

    def one(self, *kinds):
        if not self.table.named(*kinds):
            raise Undefined(f"there is no column of {kinds}")
        return self.random.choice(self.table.named(*kinds))

    def some(self, least, most, kinds=SQL_TYPES):
        names = self.table.named(*kinds)
        if len(names) < least:
            raise Undefined("there are too few columns")
        return self.random.sample(names, self.random.randint(least, min(most, len(names))))

    def unused(self, count, taken=None):
        taken = self.table.columns if taken is None else taken
        names = [name for name in NAMES if name not in taken]
        if len(names) < count:
            raise Undefined("there are too many columns")
        return self.random.sample(names, count)

    def scalar(self, kind=None):
        return scalar(self.random, self.table, kind)

    def order(self):
        values = [scalar(self.random, self.table, depth=self.random.randint(0, 1))]
        if self.chance(0.1):
            values = [expressions.duration(self.random, self.table)]
        if values[0].constant:
            raise Undefined("a constant is no order")
        if self.chance(0.2):
            everything = len(self.table.columns)
            values += [column(self.table, name) for name in self.some(everything, everything)]
        return [Ordering(value, self.chance(0.4)) for value in values]

    def types(self, names):
        """What Python code may declare for columns that it passes on."""
        wide = SQL_TYPES | {"int": self.random.choice(["bigint", "hugeint"])}
        return {name: wide[self.table.columns[name]] for name in names}

    def split(self):
        fields, (first, second) = self.random.randint(2, 3), self.unused(2)
        number = self.random.choice(["bigint", "double", "varchar"])
        columns = {first: {"field": 2, "type": number}}
        columns[second] = {"field": self.random.randint(1, fields), "type": "varchar"}
        name = self.one("text")
        separator = "," if name == "line" else self.random.choice(" ,")
        return {"column": name, "separator": separator, "fields": fields, "columns": columns}

    def regex(self):
        first, second = self.unused(2, [*self.table.columns, "two words", "名前"])
        pattern, types = self.random.choice(
            [
                (f"^(?P<{first}>[^,]*),(?P<{second}>-?[0-9]+)", {second: "bigint"}),
                (f"(?P<{first}>[^ ,])(?P<{second}>[a-z]*)", {}),
            ]
        )
        unmatched = "drop" if self.job.rejects is None else "reject"
        settings = {"column": self.one("text"), "pattern": pattern}
        return settings | {"types": types, "unmatched": unmatched}

    def filter(self):
        return self.scalar("bool")

    def derive(self):
        first, second = self.random.sample(NAMES, 2)
        derived = {first: self.scalar()}
        if self.chance(0.5):
            derived[second] = scalar(self.random, self.job.apply(self.table, {"derive": derived}))
        return derived

    def select(self):
        if self.chance(0.5):
            return self.some(1, 4)
        return {name: self.scalar() for name in self.unused(self.random.randint(1, 4), [])}

    def explode(self):
        if self.chance(0.4):
            return {"column": self.one("list"), "position": self.unused(1)[0]}
        return self.one("list")

    def drop(self):
        return self.some(2, 3)[1:]

    def rename(self):
        old = self.some(1, 2)
        return dict(zip(old, reversed(old) if old[1:] else self.unused(1), strict=True))

    def parse(self):
        columns = {self.unused(1)[0]: "varchar"}
        return {"column": self.one("text"), "as": "json", "columns": columns, "unmatched": "keep"}

    def unpivot(self):
        turned = self.some(1, 3, [self.table.columns[self.one(*SQL_TYPES)]])
        names, values = self.unused(2)
        return {"columns": turned, "names": names, "values": values, "keep_nulls": self.chance(0.5)}

    def pivot(self):
        by, value = self.some(0, 1), expressions.aggregate(self.random, self.table)
        listed = {"columns": [1, 2], "others": self.unused(1)[0]}
        if "1" in self.table.columns:
            raise Undefined("the columns' names are taken")
        return {"by": by, "across": self.scalar("int"), "value": value} | listed

    def sample(self):
        how = [{"n": 5}, {"share": "75%"}, {"share": "75%", "by": self.some(1, 2)}]
        return self.random.choice(how) | {"seed": self.random.randint(0, 9)}

    def sql(self):
        def listed(values):
            return ", ".join(f"{value.sql} as {quoted(name)}" for name, value in values.items())

        where = self.filter()
        if self.chance(0.3):
            chosen = {name: self.scalar() for name in self.unused(2)}
            sql = f"select {listed(chosen)} from rows where {where.sql}"
            return Query(sql, [{"filter": where}, {"select": chosen}])
        by = self.some(1, 2)
        values = {n: expressions.aggregate(self.random, self.table) for n in self.unused(2)}
        keys = ", ".join(map(quoted, by))
        # A second table makes it run in one task.
        rows = self.random.choice(["rows", "rows, range(1)"])
        sql = f"select {keys}, {listed(values)} from {rows} where {where.sql} group by {keys}"
        return Query(sql, [{"filter": where}, {"aggregate": {"by": by, "values": values}}])

    def tokenize(self):
        name = self.one("text")
        into = self.random.choice([name, *self.unused(1)])
        settings = {"column": name, "into": into, "lowercase": self.chance(0.7)}
        return settings | ({"pattern": "[^ ,]+"} if self.chance(0.3) else {})

    def stopwords(self):
        chosen = self.random.choice([{"language": "english"}, {"words": ["日本", "it's", "b"]}])
        return {"column": self.one("text")} | chosen

    def stem(self):
        return {"column": self.one("text"), "language": self.random.choice(["english", "russian"])}

    def counter(self):
        settings = {"name": self.random.choice(["seen", "changed"])}
        if self.chance(0.5):
            settings["where"] = self.scalar("bool")
        if self.chance(0.5):
            settings = settings | {"add": self.scalar("int")}
        elif self.chance(0.5):
            settings |= {"name": "fraction", "add": self.scalar("float")}
        return settings

    def check(self):
        settings = {"name": f"check{next(self.serial)}", "then": "warn"}
        if self.chance(0.3):
            settings["where"] = self.scalar("bool")
        if self.chance(0.4):
            return settings | {"expect": self.scalar("bool")}
        if self.chance(0.5):
            return settings | {"unique": self.some(1, 2)}
        joining = self.join("anti")
        return settings | {"references": {key: joining[key] for key in ("with", "by")}}

    def output(self, whole=False):
        settings, table = {"name": f"out{next(self.serial)}"}, self.table
        if not whole and self.chance(0.3):
            settings["where"] = self.scalar("bool")
        if not whole and self.chance(0.3):
            settings["select"] = self.select()
            table = self.job.apply(table, {"select": settings["select"]})
        keys = table.named("int", "text", "bool", "date")
        if keys and len(table.columns) > 1 and self.chance(0.15):
            settings["partition_by"] = [self.random.choice(keys)]
        if self.chance(0.2):
            settings["single_file"] = True
        if self.chance(0.1):
            settings["compression"] = self.random.choice(["gzip", "zstd"])
        formats = ["parquet", "jsonl"] + ([] if table.named("list") else ["csv", "tsv"])
        return settings | {"format": self.random.choice(formats)}

    def python(self):
        if self.chance(0.3):
            kept = self.some(1, 3, ["text", "float", "bool", "date", "list"])
            return {"code": BATCH, "columns": self.types(kept), "config": {"kept": kept}}
        kept = self.some(1, 5)
        (new,) = self.unused(1, kept)
        config = {"kept": kept, "new": new, "tuples": self.chance(0.5)}
        return {
            "code": MAPPER,
            "columns": self.types(kept) | {new: "integer"},
            "config": config,
            "pure": self.chance(0.5),
        }

    def reduce(self):
        by = self.some(0, 2)
        if self.chance(0.4):
            (new,) = self.unused(1)
            columns = self.types(self.table.columns) | {new: "bigint"}
            settings = {"by": by, "order": self.order(), "code": NUMBERING_REDUCER}
            return settings | {"columns": columns, "config": {"new": new, "most": 3}}
        summed = self.one("int")
        by = [name for name in by if name != summed]
        combines = self.chance(0.7) and all(abs(r[summed] or 0) < 2**55 for r in self.table.rows)
        settings = {"by": by, "code": SUMMING_REDUCER + COMBINER * combines}
        columns = self.types(by) | {summed: "hugeint"}
        return settings | {"columns": columns, "config": {"summed": summed}}

    def aggregate(self):
        by = self.some(self.chance(0.8), 2)
        names = self.unused(self.random.randint(1, 3), by)
        values = {name: expressions.over_aggregates(self.random, self.table) for name in names}
        if self.chance(0.2):
            by = {self.unused(1, [*self.table.columns, *names])[0]: self.scalar()}
        return {"by": by, "values": values, "rollup": bool(by) and self.chance(0.2)}

    def distinct(self):
        return {"by": self.some(1, 2)} if self.chance(0.6) else {}

    def sort(self):
        return self.order()

    def top(self):
        n = self.random.choice([1, 1, "$limit", 3, 7, 1000])
        return {"n": n, "by": self.some(0, 1), "order": self.order()}

    def window(self):
        names = self.unused(self.random.randint(1, 2))
        values = {name: expressions.window_function(self.random, self.table) for name in names}
        frame = {"frame": "rows 2 preceding"} if self.chance(0.4) else {}
        return {"by": self.some(0, 2), "order": self.order(), "values": values} | frame

    def join(self, how=None):
        conditional = how is None and self.chance(0.3)
        source = random_source(self.random, self.job.tables)
        theirs = self.job.source(source)
        how = how or self.random.choice(
            ["inner", "inner", "left", "full", "semi", "anti", "cross", "asof"]
        )
        settings, by = {"with": source, "how": how}, {}
        for name in self.some(1, self.random.choice([1, 1, 2]), SCALARS) if how != "cross" else []:
            kind = self.table.columns[name]
            kinds = ["int", "float"] if kind in ("int", "float") and self.chance(0.2) else [kind]
            if not (free := [n for n in theirs.named(*kinds) if n not in by.values()]):
                raise Undefined("the other side has no such key")
            by[name] = name if name in free and self.chance(0.7) else self.random.choice(free)
        if by:
            settings["by"] = list(by) if list(by) == list(by.values()) else by
        added = [name for name in theirs.columns if name not in by.values()]
        if set(added) & self.table.columns.keys() and (how not in ("semi", "anti") or conditional):
            settings["prefix"] = f"p{next(self.serial)}_"
        if how == "asof":
            now = self.one("int", "date")
            if not (thens := [n for n in theirs.named(self.table.columns[now]) if n in added]):
                raise Undefined("the other side has no such time")
            settings["at"] = {now: self.random.choice(thens)}
        elif conditional:
            both = {settings.get("prefix", "") + name: theirs.columns[name] for name in added}
            both = Table(self.table.columns | both, [])
            settings["where"] = scalar(self.random, both, "bool")
        return settings


def random_source(random, tables):
    """One table, or a stack of some that have the same columns."""
    first = random.choice([*tables, *["previous"] * len(tables) * ("previous" in tables)])
    if random.random() < 0.75:
        return first
    alike = [
        n for n, table in tables.items() if table.columns.keys() == tables[first].columns.keys()
    ]
    return [first, *random.choices(alike, k=random.randint(1, 2))]
