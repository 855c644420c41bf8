"""One table of texts and their values, for the Python, SQL and compiled forms of the rules."""

from datetime import date, datetime

import pytest

from engine.inputs.scanner import Csv, Records, Wanted, scan
from engine.inputs.source import Column, Dialect
from engine.inputs.values import spelling, sql
from engine.sql.connection import binder
from engine.sql.text import literal

DATE_FORMAT = "%d/%m/%Y"
#: By type and decimal mark, each text's value. None: the type doesn't hold the text.
CASES = {
    ("BIGINT", None): {
        "0": 0, "7": 7, "-7": -7, "\u22125": -5, "1'234": 1234, "9223372036854775807": 2**63 - 1,
        "9223372036854775808": None, "+7": None, "07": None, "1.0": None, "1,234": None,
        "\uff11": None, "(5)": None, "5-": None, "0x1F": None,
    },
    ("BIGINT", "."): {"1,234": 1234, "12,34,567": 1234567, "1,23": None, "1.234": None},
    ("BIGINT", ","): {"1.234": 1234, "1,234": None},
    ("DOUBLE", None): {
        "1.0": 1.0, ".5": 0.5, "-.5": -0.5, "+1.5": 1.5, "1e5": 1e5, "1E-7": 1e-7, "0e0": 0.0,
        "12e+3": 12e3, "5e-324": 5e-324, "1.5-": -1.5, "Inf": float("inf"), "1.234": 1.234,
        "123456789012345": 123456789012345.0, "0.10000000000000001": 0.1,
        "1.500000000000000000e+00": 1.5, "1234567890123456": None, "0.1234567890123456789": None,
        "1e-400": None, "1.": None, "00.5": None, "1,5": None, "12E3": None, "(1.5": None,
    },
    ("DOUBLE", "."): {"1,234.5": 1234.5, "(1,234.50)": -1234.5, "1.234,5": None},
    ("DOUBLE", ","): {"1,5": 1.5, "1.234,5": 1234.5, "1.500": 1500.0, "(1,5)": -1.5, "1.5": None},
    ("BOOLEAN", None): {"True": True, "false": False, "no": None, "1": None},
    ("DATE", None): {
        "2026-01-05": date(2026, 1, 5), "2026-1-5": date(2026, 1, 5), "5/1/2026": date(2026, 1, 5),
        "2026-13-01": None, "20260105": None, "5/1/26": None, "31/2/2026": None, "epoch": None,
    },
    ("TIMESTAMP", None): {
        "2026-01-05T10:00": datetime(2026, 1, 5, 10),
        "2026-01-05 10:00:00": datetime(2026, 1, 5, 10),
        "2026-01-05T10:00:00Z": datetime(2026, 1, 5, 10),
        "2026-01-05T10:00:00.500-0100": datetime(2026, 1, 5, 11, 0, 0, 500_000),
        "2026-01-05T25:00": None,
    },
}  # fmt: skip
TEXTS = list(dict.fromkeys(text for cases in CASES.values() for text in cases))
TYPES = list(dict.fromkeys(type_ for type_, _ in CASES))


def by_sql(rule, texts, column, decimal):
    query = f"SELECT {rule('t', column, decimal)} FROM unnest({literal(texts)}) AS texts(t)"
    return [value for (value,) in binder().execute(query).fetchall()]


@pytest.mark.parametrize(("type_", "decimal"), CASES)
def test_each_text_has_its_value(type_, decimal):
    cases = CASES[type_, decimal]
    values = by_sql(sql.typed, list(cases), Column("t", type_, date_format=DATE_FORMAT), decimal)
    assert dict(zip(cases, values, strict=True)) == cases


@pytest.mark.parametrize("decimal", [None, ".", ","])
@pytest.mark.parametrize("type_", TYPES)
def test_python_and_the_scanner_agree_with_sql(type_, decimal):
    values = by_sql(sql.typed, TEXTS, Column("t", type_, date_format=DATE_FORMAT), decimal)
    for text, value in zip(TEXTS, values, strict=True):
        assert spelling.fits(text, type_, decimal, DATE_FORMAT) == (value is not None), text
        form = Csv(Dialect(b";"), decimal or ".")
        plain = scan([text.encode()], form, [Records(1, {"t": Wanted(type_)})])
        assert plain.misfits or plain.tables[0]["t"].to_pylist() == [value], text


@pytest.mark.parametrize("decimal", [None, ".", ","])
@pytest.mark.parametrize("declared", [False, True])
def test_the_quick_rules_never_differ_from_the_full_ones(decimal, declared):
    for type_ in [*TYPES, *(["INTEGER", "DECIMAL(9,3)", "FLOAT"] if declared else [])]:
        column = Column("t", type_, declared)
        quick, full = (by_sql(rule, TEXTS, column, decimal) for rule in (sql.quick, sql.typed))
        assert [t for t, q, f in zip(TEXTS, quick, full, strict=True) if q not in (None, f)] == []
