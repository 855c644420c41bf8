import pytest

import engine
from engine.events import Planned
from engine.planner.passes import plan
from engine.planner.plan import Passes
from engine.workflow.check import Request, check
from engine.workflow.text import parse
from tests.engine.running import EXAMPLES, Result

FILES = {"in.csv": "k,v\n" + "".join(f"{n % 3},{n}\n" for n in range(20))}
SIZE = len(FILES["in.csv"])
EQUAL_KEYS = """
inputs: {t: {path: in.csv}}
jobs:
  sums: {from: t, steps: [{counter: n}, {aggregate: {by: k, values: {x: sum(v)}}}, {output: sums}]}
  tops: {from: t, steps: [{aggregate: {by: k, values: {x: max(v)}}}, {counter: n}, {output: tops}]}
  text:
    from: t
    steps: [{derive: {k: "k::varchar"}}, {aggregate: {by: k, values: {x: avg(v)}}}, {output: text}]
"""


def stages(result):
    (planned,) = (event.plan for event in result.events if isinstance(event, Planned))
    return [(s["text"], s["jobs"]) for s in planned["stages"] if s["kind"] != "reduce"]


def test_merged_jobs_share_a_scan_and_never_mix(run):
    merged, apart = run(EQUAL_KEYS, FILES), run(EQUAL_KEYS, merge=False)
    assert stages(merged) == [("scan t", ["sums", "tops", "text"])]
    assert (merged.report["bytes_read"], apart.report["bytes_read"]) == (SIZE, 3 * SIZE)
    assert merged.everything() == apart.everything()
    assert sorted(merged.rows("sums")) == [(0, 63), (1, 70), (2, 57)]
    assert sorted(merged.rows("tops")) == [(0, 18), (1, 19), (2, 17)]
    assert sorted(merged.rows("text")) == [("0", 9), ("1", 10), ("2", 9.5)]
    assert [merged.counters()[job]["user"] for job in merged.counters()] == [
        {"n": 20},
        {"n": 3},
        {},
    ]


@pytest.mark.parametrize(
    ("job", "options"),
    [({}, {"split_size": 3}), ({}, {"combine": False}), ({"reducers": 7}, {"split_size": 30})],
)
def test_results_do_not_depend_on_how_the_work_is_divided(run, job, options):
    document = parse(EQUAL_KEYS)
    document["jobs"] = {name: settings | job for name, settings in document["jobs"].items()}
    assert run(document, FILES, **options).everything() == run(EQUAL_KEYS).everything()


def test_the_number_of_workers_changes_no_byte(tmp_path):
    files = []
    for workers in (1, 3):
        out = tmp_path / str(workers)
        workflow = EXAMPLES / "telecom/workflow.yaml"
        result = Result(out, engine.run(workflow, out, workers=workers, split_size="5KB"), [])
        parts = {p.relative_to(out): p.read_bytes() for p in out.glob("*/part-*")}
        files.append((parts, result.counters()))
    assert files[0] == files[1]
    assert len(files[0][0]) == 2


def test_a_fault_in_a_shared_step_stays_with_the_job_that_uses_it(run):
    workflow = """
    inputs: {t: {path: in.csv}}
    jobs:
      bad: {from: t, steps: [&both {derive: {x: "(v || 'a')::int", y: v + 1}}, {output: x}]}
      good: {from: t, steps: [*both, {counter: n}, {output: {name: y, select: [y]}}]}
    """
    result = run(workflow, FILES, split_size=40)
    assert result.statuses() == {"bad": "failed", "good": "succeeded"}
    assert result.errors()["bad"].startswith("job bad, step 1 (derive): Could not convert")
    assert result.rows("y") == [(n + 1,) for n in range(20)]
    assert result.counters()["good"]["user"] == {"n": 20}
    assert not (result.folder / "x").exists()


def test_a_record_is_bad_only_for_the_jobs_that_use_its_bad_column(run):
    workflow = """
    inputs: {t: {path: in.csv, types: {a: int, b: int}}}
    jobs:
      first: {from: t, bad_records: 1, steps: [{output: {name: a, select: [a]}}]}
      second: {from: t, steps: [{output: {name: b, select: [b]}}]}
    """
    result = run(workflow, {"in.csv": "a,b\n1,2\nx,4\n"})
    assert (result.rows("a"), result.rows("b")) == ([(1,)], [(2,), (4,)])
    assert result.everything() == run(workflow, merge=False).everything()


def test_a_job_shares_its_scan_with_the_job_that_it_joins_but_not_one_that_it_waits_for(run):
    workflow = """
    inputs: {t: {path: in.csv}}
    jobs:
      share: {from: t, steps: [{join: {with: total, how: cross}}, {output: shares}]}
      total: {from: t, steps: [{aggregate: {values: {total: sum(v)}}}]}
      later: {from: t, after: share, steps: [{output: later}]}
      alone: {from: t, merge: false, steps: [{output: alone}]}
    """
    result = run(workflow, FILES)
    assert {row[2] for row in result.rows("shares")} == {190}
    assert sorted(sorted(jobs) for text, jobs in stages(result) if text == "scan t") == [
        ["alone"], ["later"], ["share", "total"],
    ]  # fmt: skip
    reasons = [
        reason["text"]
        for e in result.events
        if isinstance(e, Planned)
        for reason in e.plan["reasons"]
    ]
    assert "later has its own scan of t, because it must wait for share." in reasons
    assert "alone has its own scan of t, because it has merge: false." in reasons


def test_equal_leading_steps_are_computed_once_and_only_for_columns_in_use(run):
    workflow = """
    inputs: {t: {path: in.csv}}
    jobs:
      a: {from: t, steps: [&d {derive: {x: k + 1, y: k + 2, z: v}}, {output: {name: a, select: x}}]}
      b: {from: t, steps: [*d, {output: {name: b, select: y}}]}
    """
    run.write(FILES)
    checked = check(Request(parse(workflow), run.folder))

    def roots(**passes):
        (scan,) = plan(checked, Passes(**passes)).stages
        return [([o.job.name for o in n.origins], set(n.op.reads)) for n in scan.program.nodes]

    assert roots() == [(["a", "b"], {"k"})]
    assert roots(share=False) == [(["a"], {"k"}), (["b"], {"k"})]
    assert roots(prune=False) == [(["a", "b"], {"k", "v"})]
