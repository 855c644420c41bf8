"""Compares a run with what the interpreter says."""

import urllib.parse
from collections import Counter


def check(result, expected):
    assert result.statuses() == dict.fromkeys(expected, "succeeded"), result.errors()
    for name, job in expected.items():
        report, outputs = result.job(name), set(job.outputs)
        assert counted(report["counters"]["user"]) == counted(job.counters), name
        if job.rounds is not None:
            assert report["rounds"] == len(job.rounds), name
            rounds = list(map(counted, report["round_counters"]))
            assert rounds == list(map(counted, job.rounds)), name
        if job.rejects or f"{name}_rejects" in report["outputs"]:
            outputs.add(f"{name}_rejects")
            assert sorted(row[2] for row in result.rows(f"{name}_rejects")) == sorted(job.rejects)
        own = {c["name"]: (c["rows"], c["offending"]) for c in report["checks"] if c["job"] == name}
        assert own == job.checks, name
        outputs |= {check["output"] for check in report["checks"] if check["offending"]}
        assert set(report["outputs"]) == outputs, name
        for output, table in job.outputs.items():
            check_output(result, output, table)


def counted(counters):
    """A counter that Python code never reached is absent, which is the same as 0."""
    return {name: value for name, value in counters.items() if value != 0}


def check_output(result, output, table):
    written = result.outputs()[output]
    keys = written["partition_by"]
    columns = [name for name in table.columns if name not in keys]
    assert [name for name in written["columns"] if name not in keys] == columns, output
    assert written["rows"] == len(table.rows), output
    folders = [folder(part["path"]) for part in written["parts"] for _ in range(part["rows"])]
    found = list(zip(folders, result.rows(output), strict=True))
    wanted = [
        ({key: folder_value(row[key]) for key in keys}, tuple(row[name] for name in columns))
        for row in table.rows
    ]
    if written["format"] == "jsonl":  # JSON has no NaN or infinity
        wanted = [
            (folders, tuple(None if isinstance(v, float) and v - v != 0 else v for v in row))
            for folders, row in wanted
        ]
    assert Counter(shown(found, table.signed)) == Counter(shown(wanted, table.signed)), output
    if table.ordered:
        assert shown(by_folder(found), False) == shown(by_folder(wanted), False), output


def by_folder(rows):
    return sorted(rows, key=lambda row: list(row[0].values()))


def folder(path):
    pairs = (part.split("=", 1) for part in path.split("/")[:-1])
    return {urllib.parse.unquote(key): urllib.parse.unquote(value) for key, value in pairs}


def folder_value(value):
    if value is None:
        return "__HIVE_DEFAULT_PARTITION__"
    return str(value).lower() if isinstance(value, bool) else str(value)


def shown(rows, signed):
    """As text, in which NaN equals itself, and 1 differs from 1.0 and from True."""

    def plain(value):
        return value + 0.0 if isinstance(value, float) and not signed else value

    return [repr((keys, *map(plain, values))) for keys, values in rows]
