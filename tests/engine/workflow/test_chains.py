"""Shared chains, included files, and Python files with their modules."""

import subprocess
import sys

import pytest

from engine import design
from engine.errors import WorkflowError
from engine.workflow.bundling import bundle, moved
from engine.workflow.chains import expand
from engine.workflow.check import Request, check
from engine.workflow.text import parse
from tests.engine.running import EXAMPLES

FILES = {
    "lib/text.yaml": """
include: [tags.yaml]
chains:
  words:
    params: {language: english}
    steps: [{tokenize: {column: line}}, {stopwords: $language}, {stem: $language}, {use: tagged}]
""",
    "lib/tags.yaml": "chains: {tagged: {steps: [{python: {file: code/tag.py, pure: true}}]}}",
    "lib/code/tag.py": "from marks import style\ndef mapper(row, ctx):\n"
    "    yield {'word': style.mark(row['word'])}\n",
    "lib/code/marks/style.py": "from .sign import SIGN\ndef mark(word):\n    return SIGN + word\n",
    "lib/code/marks/sign.py": "SIGN = '#'\n",
    "lib/code/unused.py": "not Python",
    "in.txt": "les chats mangeaient\n",
    "w.yaml": """
include: lib/text.yaml
params: {tongue: french}
inputs: {books: {path: in.txt}}
jobs:
  a: {from: books, steps: [{use: {chain: words, params: {language: $tongue}}}, {output: a}]}
  b: {from: books, steps: [{use: {chain: Words, params: {language: french}}}, {output: b}]}
""",
}


def test_chains_and_code_come_from_files_and_an_edited_module_is_not_reused(run, tmp_path):
    def words(files, **options):
        result = run(tmp_path / "w.yaml", files, out=tmp_path / "out", overwrite=True, **options)
        return result, result.errors() or [word for (word,) in result.rows("a")]

    first, found = words(FILES)
    assert found == ["#chat", "#mang"]
    assert first.report["bytes_read"] == len(FILES["in.txt"])
    assert words({"lib/code/unused.py": ""})[0].job("a")["reused"]
    assert words({"lib/code/marks/sign.py": "SIGN = '@'\n"})[1] == ["@chat", "@mang"]
    failed, errors = words({"lib/code/marks/sign.py": "SIGN = 1\n"})
    assert errors["a"].startswith(
        "job a, step 1 (use): chain words, step 4 (use), chain tagged, step 1 (python): "
    )
    assert "At line 3 of marks/style.py: return SIGN + word" in errors["a"]
    assert failed.job("a")["error_at"]["step"] == 1


@pytest.mark.parametrize(
    ("step", "given", "expected"),
    [
        ({"filter": "a = $x -- it's $x\n and '$x' < $X"}, "o'k",
         {"filter": "a = 'o''k' -- it's $x\n and '$x' < 'o''k'"}),
        ({"filter": "a -$x > $y"}, -1, {"filter": "a -(-1) > $y"}),
        ({"filter": "a in $x"}, [1, 2], {"filter": "a in [1, 2]"}),
        ({"filter": "a > $x"}, "2026-01-31", {"filter": "a > CAST('2026-01-31' AS DATE)"}),
        ({"filter": "a > $x"}, "$floor", {"filter": "a > $floor"}),
        ({"derive": {"${x}_2": "${x} * 2", "b": "$x"}}, "a",
         {"derive": {"a_2": "a * 2", "b": "'a'"}}),
        ({"select": "$x"}, ["a", "b"], {"select": ["a", "b"]}),
        ({"distinct": {"by": ["$x"]}}, "a", {"distinct": {"by": ["a"]}}),
        ({"top": {"n": "$x"}}, "$floor", {"top": {"n": "$floor"}}),
        ({"output": "${x}_rows"}, "a", {"output": "a_rows"}),
        ({"python": {"code": "$x", "config": {"k": "$x"}}}, 3,
         {"python": {"code": "$x", "config": {"k": 3}}}),
    ],
)  # fmt: skip
def test_an_argument_is_a_value(step, given, expected):
    made = expand(
        {
            "params": {"floor": 1},
            "chains": {"c": {"params": {"x": None}, "steps": [step]}},
            "jobs": {"j": {"steps": [{"use": {"chain": "c", "params": {"x": given}}}]}},
        }
    )
    assert (made.problems, made.document["jobs"]["j"]["steps"]) == ([], [expected])


DOUBLING = ", ".join(f"c{n or ''}: {{steps: [use: c{n + 1}, use: c{n + 1}]}}" for n in range(18))


@pytest.mark.parametrize(
    ("chains", "message"),
    [
        ("c: {steps: [distinct, filter: m > 1]}",
         "job j, step 2 (use): chain c, step 2 (filter), where: there is no column m"),
        ("cc: {steps: []}", "step 2 (use), chain: there is no chain c. Did you mean cc?"),
        ("c: {steps: [use: d]}, d: {steps: [use: c]}", "a cycle: c uses d, which uses c."),
        ("c: {params: {x: null}, steps: []}", "the chain c has no default for x."),
        ("c: {step: []}", "chain c, step: there is no such key here. Did you mean steps?"),
        ("c: {params: {x: $p}, steps: [streaming: {mapper: $x}]}", "$p can't set a code step"),
        ("c: {params: {x: $p}, steps: [filter: '${x}']}", "${x} takes plain text"),
        ("c: {steps: [python: {file: /etc/passwd}]}", "there is no file /etc/passwd."),
        (f"{DOUBLING}, c18: {{steps: [filter: {'a' * 5000}]}}", "the chains expand to over"),
    ],
    ids=range(9),
)  # fmt: skip
def test_a_fault_names_the_chain_and_its_step(chains, message):
    document = parse(
        f"params: {{p: a}}\ninputs: {{t: {{rows: [n: 1]}}}}\nchains: {{{chains}}}\n"
        "jobs: {j: {from: t, steps: [distinct, use: c, output: o]}}"
    )
    with pytest.raises(WorkflowError) as caught:
        check(Request(document))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "there is no file a.yaml."),
        ({"a.yaml": "include: b/b.yaml", "b/b.yaml": "include: ../a.yaml"}, "form a cycle"),
        ({"a.yaml": "jobs: {}"}, "may only define chains"),
        ({"a.yaml": "chains: {Own: {steps: []}}"}, "both define the chain Own"),
    ],
)
def test_a_faulty_include_is_named(files, message):
    (problem,) = bundle({"include": ["a.yaml"], "chains": {"own": {}}}, files.get).problems
    assert message in problem.message


def test_a_moved_document_names_the_same_files():
    document = parse("include: [../lib/a.yaml]\njobs: {j: {steps: [python: {file: tag.py}]}}")
    top = moved(document, "flows", "")
    assert (top["include"], top["jobs"]["j"]["steps"]) == (
        ["lib/a.yaml"],
        [{"python": {"file": "flows/tag.py"}}],
    )
    assert moved(top, "", "flows") == document


def test_the_designer_sees_a_chain_as_one_step_and_can_look_inside():
    document = parse("""
inputs: {t: {rows: [n: 1, n: 2]}}
chains: {c: {steps: [derive: {m: n * 10}, filter: m > 10]}}
jobs: {j: {from: t, steps: [use: c, select: [m]]}}
""")
    job = design.describe(document, {})["jobs"]["j"]
    assert [[column["name"] for column in own] for own in job["columns"]] == [
        ["n"], ["n", "m"], ["m"],
    ]  # fmt: skip
    assert design.preview(document, {}, "j", 0)["out"]["rows"] == [["2", "20"]]
    assert design.preview(document, {}, "j", 0, inner=0)["out"]["count"] == 2
    assert design.preview(document, {}, "j", 1)["out"]["rows"] == [["20"]]


def test_a_plain_workflow_loads_neither_chains_nor_plugins():
    program = (
        "import sys, engine.coordinator.run as r; r.check(r.Request.of(sys.argv[1])); "
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, EXAMPLES / "diamond/workflow.yaml"]
    loaded = subprocess.check_output(command, text=True).split()
    assert {"engine.workflow.chains", "engine.steps.plugins"}.isdisjoint(loaded)
