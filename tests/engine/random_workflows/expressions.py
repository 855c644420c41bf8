"""Random expressions. Each is SQL for the engine, and a Python function for the interpreter."""

import datetime
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

from tests.engine.random_workflows.values import SQL_TYPES, rank, total

PARAMS = {"limit": 2, "big": 2**53 + 1, "größe": 0.5, "wört": "it's"}
SCALARS = [kind for kind in SQL_TYPES if kind != "list"]


@dataclass(frozen=True)
class Expression:
    sql: str
    kind: str
    #: Takes a row; for an aggregate, a group's rows; for a window function, a Position.
    of: Callable
    constant: bool = False


@dataclass(frozen=True)
class Position:
    """Where a row stands among the sorted rows of its group."""

    rows: list
    index: int
    peers: range
    frame: list


def quoted(name):
    return name if name.isidentifier() and name.isascii() else f'"{name}"'


def column(table, name):
    return Expression(quoted(name), table.columns[name], lambda row: row[name])


def call(template, kind, function, *arguments):
    def of(row):
        return function(*(argument.of(row) for argument in arguments))

    sql = template.format(*(argument.sql for argument in arguments))
    return Expression(sql, kind, of, all(argument.constant for argument in arguments))


def strict(function):
    return lambda *values: None if any(v is None for v in values) else function(*values)


def remainder(number, divisor):
    return abs(number) % divisor * (-1 if number < 0 else 1)


def comparison(test):
    return strict(lambda first, second: test(rank(first), rank(second)))


def either(first, second):
    return True if first or second else None if None in (first, second) else False


CONSTANTS = {
    "int": {"1": 1, "(-3)": -3, "$limit": PARAMS["limit"], "$big": PARAMS["big"]},
    "float": {"$größe": PARAMS["größe"], "0::double": 0.0, "'nan'::double": math.nan},
    "text": {"''": "", "'a'": "a", "'日本'": "日本", "$wört": PARAMS["wört"]},
    "bool": {"true": True, "null::boolean": None},
    "date": {"date '2024-02-29'": datetime.date(2024, 2, 29)},
    "decimal": {"null::decimal(38,2)": None},
    "list": {"['a', '', null]": ["a", "", None]},
}
# For each kind of result: the SQL, its meaning, and the kinds of its arguments.
FUNCTIONS = {
    "int": [
        ("({} % 3)", strict(lambda n: remainder(n, 3)), "int"),
        ("({} + 1)", strict(lambda n: n + 1), "int"),
        ("(- {})", strict(operator.neg), "int"),
        ("({} % 100)::integer", strict(lambda n: remainder(n, 100)), "int"),
        ("length({})", strict(len), "text"),
        ("len({})", strict(len), "list"),
        ("year({})", strict(lambda day: day.year), "date"),
    ],
    "float": [
        ("({} * 0.5::double)", strict(lambda x: x * 0.5), "float"),
        ("(- {})", strict(operator.neg), "float"),
        ("({} % 8 / 4)", strict(lambda n: remainder(n, 8) / 4), "int"),
    ],
    "text": [
        ("({} || {})", strict(operator.add), "text", "text"),
        ("upper({})", strict(str.upper), "text"),
        ("left({}, 1)", strict(lambda text: text[:1]), "text"),
        ("({})::varchar", strict(str), "int"),
        ("({})[1]", strict(lambda items: items[0] if items else None), "list"),
    ],
    "bool": [
        ("(not {})", strict(operator.not_), "bool"),
        ("({} or {})", either, "bool", "bool"),
        *(("({} is not null)", lambda v: v is not None, kind) for kind in SQL_TYPES),
        *(
            (f"({{}} {sign} {{}})", comparison(test), kind, kind)
            for sign, test in {"=": operator.eq, "<>": operator.ne, "<=": operator.le}.items()
            for kind in ("int", "float", "text", "date")
        ),
    ],
    "date": [("({} + 1)", strict(lambda day: day + datetime.timedelta(1)), "date")],
    "decimal": [("abs({})", strict(abs), "decimal")],
    "list": [
        ("string_split({}, ' ')", strict(lambda text: text.split(" ")), "text"),
        ("[{}, {}]", lambda *items: list(items), "text", "text"),
    ],
}


def scalar(random, table, kind=None, depth=2):
    kind = kind or random.choice([*table.columns.values(), "int", "text", "list"])
    names = table.named(kind)
    if depth == 0 or (names and random.random() < 0.3):
        if names and random.random() < 0.85:
            return column(table, random.choice(names))
        sql, value = random.choice(list(CONSTANTS[kind].items()))
        if sql in table.columns:  # as after a pivot. Alone, it would name that column
            sql = f"({sql})"
        return Expression(sql, kind, lambda row: value, constant=True)
    template, function, *kinds = random.choice(
        [
            *FUNCTIONS[kind] * 3,
            ("coalesce({}, {})", lambda a, b: b if a is None else a, kind, kind),
            ("if({}, {}, {})", lambda test, a, b: a if test else b, "bool", kind, kind),
        ]
    )
    return call(template, kind, function, *(scalar(random, table, k, depth - 1) for k in kinds))


def duration(random, table):
    """For orders only. An interval's fields don't sort as it does: 30 hours is more than a day."""
    sql = "to_days(abs({} % 2)::integer) + to_hours(abs({} % 5)::integer * 12)"
    hours = strict(lambda days, halves: abs(days) % 2 * 24 + abs(halves) % 5 * 12)
    return call(sql, "interval", hours, *(scalar(random, table, "int", 0) for _ in range(2)))


def or_null(function):
    return lambda values: function(values) if values else None


def mean(values):
    """Rounded down to quarters, so that it too can be summed exactly."""
    quarters = total(values) / len(values) * 4
    return math.floor(quarters) / 4 if math.isfinite(quarters) else quarters


def spread(values):
    """The variance of the remainders, times the square of their number: a whole number."""
    small = [remainder(value, 8) for value in values]
    return len(small) * sum(n * n for n in small) - sum(small) ** 2


def joined(values):
    return "|".join(sorted(values))


def middle(values):
    return sorted(values, key=rank)[(len(values) - 1) // 2]


# The SQL, with @ where FILTER goes; the kinds of argument and result; its meaning without nulls.
AGGREGATES = [
    ("count({})@", None, "int", len),
    ("count(distinct {})@", None, "int", lambda values: len(set(map(rank, values)))),
    ("min({})@", None, None, or_null(lambda values: min(values, key=rank))),
    ("max({})@", None, None, or_null(lambda values: max(values, key=rank))),
    *(("sum({})@", kind, kind, or_null(total)) for kind in ("int", "int", "float", "decimal")),
    ("bool_or({})@", "bool", "bool", or_null(any)),
]
GROUP_AGGREGATES = [
    *AGGREGATES,
    ("floor(avg({})@ * 4) / 4", "float", "float", or_null(mean)),
    ("round(var_pop({0} % 8)@ * (count({0})@) ^ 2)::bigint", "int", "int", or_null(spread)),
    ("quantile_disc({}, 0.5)@", "int", "int", or_null(middle)),
    ("list_sort(list_filter(list({})@, lambda item: item is not null))", "text", "list", None),
    ("string_agg({0}, '|' order by concat({0}))@", "text", "text", or_null(joined)),
]


def aggregate(random, table, choices=GROUP_AGGREGATES):
    if random.random() < 0.15:
        return Expression("count(*)", "int", len)
    template, takes, gives, function = random.choice(choices)
    argument = scalar(random, table, takes or random.choice(SCALARS[:5]), depth=1)
    where = scalar(random, table, "bool", depth=1) if random.random() < 0.2 else None

    def of(rows):
        values = [argument.of(row) for row in rows if not where or where.of(row)]
        present = [value for value in values if value is not None]
        if function is None:
            return sorted(present) if values else None
        return function(present)

    sql = template.replace("@", f" filter ({where.sql})" if where else "").format(argument.sql)
    return Expression(sql, gives or argument.kind, of)


def over_aggregates(random, table):
    first = aggregate(random, table)
    if first.kind != "int" or random.random() < 0.7:
        return first
    return call("{} - {}", "int", strict(operator.sub), first, Expression("count(*)", "int", len))


def window_function(random, table):
    value, inner = scalar(random, table, depth=0), aggregate(random, table, AGGREGATES)

    def neighbour(distance):
        def of(at):
            index = at.index + distance
            return value.of(at.rows[index]) if 0 <= index < len(at.rows) else None

        return of

    return random.choice(
        [
            Expression("row_number()", "int", lambda at: at.index + 1),
            Expression("rank()", "int", lambda at: at.peers.start + 1),
            Expression(f"lag({value.sql})", value.kind, neighbour(-1)),
            Expression(f"lead({value.sql}, 2)", value.kind, neighbour(2)),
            *[Expression(inner.sql, inner.kind, lambda at: inner.of(at.frame))] * 3,
        ]
    )


@dataclass(frozen=True)
class Ordering:
    """One entry of `order`."""

    value: Expression
    descending: bool

    @property
    def sql(self):
        return self.value.sql + " desc" * self.descending
