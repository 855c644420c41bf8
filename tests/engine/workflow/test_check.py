"""An invalid workflow is refused before any work, with the place, the cause and the remedy."""

import textwrap

import pytest

from engine import WorkflowError
from engine.workflow.check import Request, check
from engine.workflow.text import parse


@pytest.fixture
def refusal(tmp_path):
    (tmp_path / "in.csv").write_text("name,amount\nx,1\n")

    def refuse(jobs, top="", **request):
        text = f"{top}\ninputs: {{t: {{path: in.csv}}}}\njobs:\n{textwrap.indent(jobs, '  ')}"
        with pytest.raises(WorkflowError) as raised:
            check(Request(parse(text), tmp_path, **request))
        return str(raised.value)

    return refuse


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("filtr: a", "step 1: filtr is not a kind of step. Did you mean filter?"),
        (
            "filter: amuont > 1",
            "step 1 (filter), where: there is no column amuont here. Did you mean amount?",
        ),
        ("filter: rows.amount > 1 and amount > 0", "there is no column rows here"),
        ("derive: {x: rows::varchar}", "there is no column rows here"),
        ("filter: amount", "gives bigint, not true or false"),
        ('filter: name = "bob"', "For text, write 'bob'."),
        ("filter: name > 1", "the types don't fit: varchar and integer"),
        ("filter: name = null", "Write is null"),
        ("top: 2", 'For example: top: {"n": 10'),
        ("aggregate: {group_by: name}", "Did you mean by?"),
        ("aggregate: {values: {s: sum(amount), m: s / 2}}", "s is made by this step"),
        ("filter: amount >", "this is not a SQL expression"),
        ("filter: {wher: true}", "wher: there is no such key here. Did you mean where?"),
        ("filter: sum(amount) > 1", "Compute this in an aggregate step"),
        ("derive: {x: lag(amount)}", "Compute this in a window step"),
        ("derive: {x: sum(amount) over ()}", "Use a window step"),
        ("derive: {x: name + 1}", "the types don't fit: +(varchar, integer)"),
        ("derive: {x: 'hlog'}", """For text, write 'hlog' (in YAML, "'hlog'")"""),
        ("derive: {x: round(amount, 2)}", 'x: YAML cut "round(amount" at a comma'),
        ("derive: {x: 2026-01-31}", "Write date '2026-01-31'"),
        ("derive: {x: $flor}", "there is no parameter $flor. Did you mean floor?"),
        ("derive: {x: 'unnest([1])'}", "add an explode step"),
        ("select: [name, NAME]", "two columns named NAME"),
        ("aggregate: {by: name, values: {x: amount}}", "values.x: amount is not in by"),
        ("aggregate: {by: name, values: {name: count(*)}}", "two columns named name"),
        (
            "split: {column: name, fields: 3, columns: {a: 4}}",
            "columns.a: a line of 3 fields has no field 4",
        ),
        ("split: {column: name, columns: {a: {field: 1, tipe: int}}}", "Did you mean type?"),
        (
            "split: {column: name, columns: {a: {field: 1, type: bigit}}}",
            '"bigit" is not a type. Did you mean bigint?',
        ),
        ("split: {column: amount, columns: {a: 1}}", "amount is bigint, not text"),
        ("regex: {column: name, pattern: '(?<=a)(?P<b>c)'}", "the pattern is invalid"),
        ("regex: {column: name, pattern: abc}", "no named group"),
        (
            "regex: {column: name, preset: apache}",
            "is not one of apache_common, apache_combined, nginx or syslog",
        ),
        ("top: {order: name}", "n: this is missing"),
        ("top: {n: $floor, order: name}", "$floor is 0.5, and this takes a whole number"),
        ("sort: 1", "must be a list"),
        ("explode: name", "name is varchar, not a list"),
        ("join: {with: t, by: name}", "both sides have amount. Set a prefix"),
        ("join: {with: t, by: {name: amount}}", "our name is varchar, and their amount is bigint"),
        ("join: {with: u, by: name}", "with: there is no input or job u"),
        (
            "window: {values: {x: rank()}, frame: 'rows 1 preceding) from t --'}",
            "write a frame such as",
        ),
        ("output: ../up", '"../up" can\'t be a name'),
        ("output: {name: o, format: lines}", "lines writes one column, and there are 2"),
        ("python: {code: 'def mapper(:'}", "code: line 1 of the code is not Python"),
        ("reduce: {code: 'x = 1'}", "define reducer(key, rows, ctx)"),
        ("{filter: true, output: o}", "a step has one key"),
    ],
)
def test_a_bad_step(refusal, step, message):
    text = refusal(f"a:\n  from: t\n  steps:\n    - {step}", "params: {floor: 0.5}")
    assert text.startswith("job a, step 1")
    assert message in text
    assert "\n" not in text


LOOP = "a: {from: t, loop: {max_rounds: 2, next: b, %s jobs: {b: {from: previous, steps: [%s]}}}}"


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        ("a: {form: t}", "job a, form: there is no such key here. Did you mean from?"),
        ("a: {from: tt}", "job a, from: there is no input or job tt. Did you mean t?"),
        ("a: {from: t}\nA: {from: t}", "job A: a job has the name a already"),
        ("T: {from: t}", "job T: an input has the name t already"),
        ("1a: {from: t}", "Start with a letter"),
        ("a: {from: t, after: t}", "t is not a job"),
        ("a: {from: t}\nb: {from: a.o}", "a has no output step named o"),
        ("a: {from: t, reducers: 0}", "job a, reducers: 0 is too small"),
        (
            "a: {from: c}\nb: {from: a}\nc: {from: t, after: b}",
            "a needs c, which needs b, which needs a",
        ),
        (
            "a: {from: t, keep: true}\nb: {from: t, steps: [{output: A}]}",
            "job a has an output A already",
        ),
        (
            "a: {from: t, bad_records: 1, steps: [{output: a_rejects}]}",
            "has an output a_rejects already",
        ),
        ("a: {from: previous}", "only a job inside a loop can read previous"),
        (LOOP % ("", "{select: [name]}"), "loop.next: b gives name, but previous has name, amount"),
        (
            LOOP % ("", "{filter: nme = 1}"),
            "job a, loop job b, step 1 (filter), where: there is no column nme",
        ),
        (
            LOOP % ("until: chaged = 0,", "{counter: changed}"),
            "there is no counter chaged here. Did you mean changed?",
        ),
        (
            "\n".join(f"j{n}: {{from: t}}" for n in range(501)),
            "there are 501, and the limit is 500",
        ),
        (f"a: {{from: t, steps: [{'distinct, ' * 201}]}}", "at most 200 steps"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_job(refusal, jobs, message):
    text = refusal(jobs)
    assert message in text
    assert "\n" not in text


def test_the_document_and_the_call(refusal):
    job = "a: {from: t}"
    assert "reads format 1, not 2" in refusal(job, "format: 2")
    assert "parms: there is no such key here. Did you mean params?" in refusal(job, "parms: {}")
    assert "not a real date" in refusal(job, "params: {day: 2026-02-30}")
    assert refusal(job, "params: {n: 1}", params={"n": "1.5"}) == (
        "parameter n: '1.5' doesn't fit. Give a whole number."
    )
    assert "no such parameter. Did you mean day?" in refusal(
        job, "params: {day: x}", params={"dy": 1}
    )


def test_each_fault_is_listed_once_from_top_to_bottom(refusal):
    jobs = "c: {from: b}\nb: {from: t, steps: [{filter: x}, nothing]}\na: {frm: t}"
    places = [line.partition(":")[0] for line in refusal(jobs).splitlines()]
    assert places == ["job b, step 1 (filter), where", "job b, step 2", "job a, frm"]


@pytest.mark.parametrize(
    "expression",
    [
        "(select content from read_text('{secret}'))",
        "content from read_text('{secret}')",
        "1 union select content from read_text('{secret}')",
        "1; copy (select 1) to '{secret}'",
        "name) as x from read_text('{secret}') --",
        "name in (from '{secret}')",
        "read_text('{secret}')",
        "columns(*)",
    ],
)
def test_an_expression_cannot_be_a_query(refusal, tmp_path, expression):
    secret = tmp_path / "secret.txt"
    secret.write_text("private")
    text = refusal(
        f'a: {{from: t, steps: [{{derive: {{x: "{expression.format(secret=secret)}"}}}}]}}'
    )
    assert "step 1 (derive)" in text
    assert "private" not in text
    assert secret.read_text() == "private"
