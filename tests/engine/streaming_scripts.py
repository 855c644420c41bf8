"""Scripts and helpers that the tests of the streaming step and of its command share."""

import json

WORDS_PY = """#!/usr/bin/env python3
import sys
for line in sys.stdin:
    for word in line.split():
        print(f"{word}\\t1")
"""
SUM_PY = """import itertools, sys
pairs = (line.rstrip("\\n").split("\\t") for line in sys.stdin)
for word, group in itertools.groupby(pairs, lambda pair: pair[0]):
    print(word, sum(int(count) for _, count in group), sep="\\t")
"""
WORDS_AWK = """awk '{for (i = 1; i <= NF; i++) print $i "\\t1"}'"""
SUM_AWK = (
    """awk -F'\\t' 'NR > 1 && $1 "" != key {print key "\\t" n; n = 0} """
    """{key = $1 ""; n += $2} END {print key "\\t" n}'"""
)


def job(*steps, source="text", output="result", **keys):
    """A job of streaming steps with these settings."""
    last = {"output": {"name": output, "format": "lines"}}
    return {"from": source, "steps": [*({"streaming": step} for step in steps), last], **keys}


def workflow(*steps, format="lines", jobs=None, **keys):
    inputs = {"text": {"path": "data", "format": format}}
    return {"inputs": inputs, "jobs": jobs or {"a": job(*steps, **keys)}}


def saved(folder, document):
    path = folder / "workflow.json"
    path.write_text(json.dumps(document))
    return path


def parts(result, output="result"):
    assert output in result.outputs(), result.errors()
    return [path.read_bytes() for path in sorted((result.folder / output).glob("part-*"))]


def lines(result, output="result"):
    return b"".join(parts(result, output)).decode().split("\n")[:-1]
