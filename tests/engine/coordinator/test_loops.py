import pytest

from engine.events import Planned, RoundEnded, TaskEnded
from engine.workflow.text import parse
from tests.engine.faulting import strays
from tests.engine.running import EXAMPLES

PAGERANK = EXAMPLES / "pagerank/workflow.yaml"
FILES = {"seed.csv": "k,n\na,8\n", "steps.csv": "k,step\na,2\n"}
HALVING = """
inputs: {seed: {path: seed.csv}, steps: {path: steps.csv}}
jobs:
  halve:
    from: seed
    loop:
      max_rounds: 10
      until: large = 0
      next: smaller
      jobs:
        divisor: {from: steps, steps: [{counter: fixed}, {output: divisors}]}
        smaller:
          from: previous
          steps:
            - join: {with: divisor, by: k}
            - select: {n: n / step, k: k}
            - counter: {name: large, where: n >= 1}
            - output: latest
    steps: [{output: result}]
"""


def halving(**loop):
    document = parse(HALVING)
    document["jobs"]["halve"]["loop"] |= loop
    return document


@pytest.mark.parametrize(
    ("graph", "answer", "rounds"),
    [
        ("dir-input", "dir-output", 14),
        ("undir-input", "undir-output", 26),
        ("example-directed-input", "example-directed-PR", 2),
        ("example-undirected-input", "example-undirected-PR", 2),
    ],
)
def test_pagerank_matches_ldbc_graphalytics(run, shared_data, graph, answer, rounds):
    folder = shared_data / "pagerank"
    expected = {v: float(r) for v, r in map(str.split, (folder / answer).read_text().splitlines())}
    params = {"rounds": rounds, "tolerance": 0}
    result = run(PAGERANK, inputs={"graph": folder / graph}, params=params)
    assert dict(result.rows("page_ranks")) == pytest.approx(expected, rel=1e-4)
    assert result.job("ranks")["rounds"] == rounds


@pytest.mark.parametrize(
    ("params", "ranks"),
    [({"rounds": 1}, (0.2875, 0.7125)), ({"tolerance": 1e-8}, (20 / 57, 37 / 57))],
)
def test_a_dangling_page(run, tmp_path, params, ranks):
    result = run(PAGERANK, {"g.txt": "a b\n"}, inputs={"graph": tmp_path / "g.txt"}, params=params)
    assert dict(result.rows("page_ranks")) == pytest.approx(dict(zip("ab", ranks, strict=True)))


def test_types_widen_and_each_round_is_recorded(run):
    result = run(halving(keep_rounds=True), FILES)
    assert result.rows("result") == [("a", 0.5)]
    assert result.rows("latest") == [(0.5, "a")]
    rounds = [{"fixed": 1, "large": large} for large in (1, 1, 1, 0)]
    assert result.job("halve")["round_counters"] == rounds
    assert [e.counters for e in result.events if isinstance(e, RoundEnded)] == rounds
    assert result.counters()["halve"]["user"] == {"fixed": 4, "large": 3}
    assert result.rows("halve_rounds") == [("a", 4), ("a", 2), ("a", 1), ("a", 0.5)]
    assert result.outputs()["halve_rounds"]["parts"][3]["path"] == "round=4/part-00000.csv"
    assert not result.report["warnings"]
    assert not strays(result)


def test_what_does_not_change_is_read_and_partitioned_once(run):
    once, every = run(HALVING, FILES), run(HALVING, hoist=False)
    assert once.everything() == every.everything()
    seed, steps = map(len, FILES.values())
    assert (once.report["bytes_read"], every.report["bytes_read"]) == (
        seed + steps,
        seed + 4 * steps,
    )
    rounds = [event.round for event in once.events if isinstance(event, TaskEnded)]
    assert (rounds.count(1), rounds.count(2)) == (2, 1)
    fewer, more = (
        result.job("halve")["shuffled"]["records"]
        for result in (run(HALVING, forward=False), run(HALVING, forward=False, hoist=False))
    )
    assert more - fewer == 3


WALKING = """
inputs: {seed: {path: seed.csv}, links: {path: links.csv}}
jobs:
  walk:
    from: seed
    loop:
      max_rounds: 5
      next: reached
      jobs:
        reached:
          from: links
          reducers: 3
          steps:
            - join: {with: previous, by: [k], how: %s}
            - aggregate: {by: target, values: {n: sum(n) + count(*)}}
            - select: {k: target, n: "coalesce(n, 1)::bigint"}
    steps: [{output: result}]
"""


@pytest.mark.parametrize("how", ["inner", "left", "full"])
@pytest.mark.parametrize("links", [0, 200])
def test_rows_that_are_joined_in_every_round_are_clustered_once(run, how, links):
    document = parse(WALKING % how)
    document["inputs"]["links"]["types"] = {"k": "bigint", "target": "bigint"}
    pairs = "".join(f"{n * 7 % 23 or ''},{n * 11 % 19}\n" for n in range(links))
    files = {"seed.csv": "k,n\n1,1\n2,5\n99,7\n", "links.csv": f"k,target\n{pairs}"}
    once, every = run(document, files, split_size=300), run(document, hoist=False)
    assert once.everything() == every.everything()
    assert len(once.rows("result")) >= 19 * bool(links)
    assert not strays(once)

    def stages(number):
        return {e.stage for e in once.events if isinstance(e, TaskEnded) and e.round == number}

    (plan,) = (event.plan for event in once.events if isinstance(event, Planned))
    (prepared,) = (stage for stage in plan["stages"] if stage["text"] == "prepare step 1 (join)")
    assert prepared["id"] in stages(1) - stages(5)


SPREADING = """
inputs: {seed: {path: seed.csv}}
jobs:
  spread:
    from: seed
    loop:
      max_rounds: 3
      next: updated
      jobs:
        given:
          from: previous
          steps: [{derive: {k: (k * 7) % 50}}, {aggregate: {by: k, values: {more: max(n)}}}]
        updated:
          from: previous
          reducers: 3
          steps: [{join: {with: given, by: k}}, {select: {k: k, n: n + more}}]
    steps: [{output: result}]
"""


@pytest.mark.parametrize("ordered", [False, True])
def test_rows_are_stored_in_the_partitions_of_the_next_join(run, ordered):
    document, files = parse(SPREADING), {"seed.csv": "k,n\n"}
    files["seed.csv"] += "".join(f"{k},{k * k}\n" for k in range(50))
    document["jobs"]["spread"]["loop"]["jobs"]["updated"]["steps"] += [{"sort": "n"}] * ordered
    handed, copied = run(document, files, merge=False), run(document, merge=False, forward=False)
    assert handed.everything() == copied.everything()
    assert len(handed.rows("result")) == 50
    assert not strays(handed)

    def stages(result):
        return {e.stage for e in result.events if isinstance(e, TaskEnded) and e.round == 3}

    # Rows that have an order keep it, and so are partitioned afterwards.
    assert len(stages(copied) - stages(handed)) == 2 - ordered
    assert not ordered or handed.rows("result") == copied.rows("result")


def test_reaching_max_rounds_with_until_unmet_is_a_warning(run):
    result = run(halving(max_rounds=2), FILES)
    assert result.rows("result") == [("a", 2)]
    assert "reached max_rounds (2) with until unmet" in result.report["warnings"][0]
    assert not run(halving(max_rounds=2, until=None)).report["warnings"]
    assert run(halving(until="round = 3")).job("halve")["rounds"] == 3


def test_old_rounds_are_deleted_and_code_can_end_a_loop(run, tmp_path):
    code = f"""
import pathlib
def mapper(row, ctx):
    print(sorted(p.name for p in pathlib.Path('{tmp_path}').glob('out/.mrweb/work/*/loop-*/[0-9]')))
    ctx.count("Left", row["n"] - 5)
    yield row | {{"n": row["n"] - 1}}
"""
    jobs = {"smaller": {"from": "previous", "steps": [{"python": {"code": code}}]}}
    result = run(halving(jobs=jobs, until='"left" = 0'), FILES, out=tmp_path / "out")
    assert result.rows("result") == [("a", 4)]
    assert (result.folder / "run.log").read_text().splitlines()[-1] == "halve/smaller: ['3', '4']"


@pytest.mark.parametrize(
    ("counting", "declared", "rounds"),
    [("ctx.count('big')", [], None), ("ctx.count('bigg', 0)", [], 1), ("pass", ["BIGG"], 1)],
)
def test_until_takes_only_counters_that_are_declared_or_counted(run, counting, declared, rounds):
    step = {"code": f"def mapper(row, ctx):\n    {counting}\n    yield row", "counters": declared}
    jobs = {"smaller": {"from": "previous", "steps": [{"python": step}]}}
    job = run(halving(jobs=jobs, until="bigg = 0"), FILES).job("halve")
    if rounds:
        assert (job["status"], job["rounds"]) == ("succeeded", rounds)
    else:
        assert (job["status"], job["outputs"]) == ("failed", {})
        assert "the counter bigg, and no code has counted it. Did you mean big?" in job["error"]


def test_a_failure_inside_names_the_round_and_publishes_nothing(run):
    steps = [{"output": "inner"}, {"derive": {"n": "if(n < 7, error('too small'), n - 1)"}}]
    result = run(halving(until=None, jobs={"smaller": {"from": "previous", "steps": steps}}), FILES)
    assert (
        result.errors()["halve"] == "job halve, round 3, job smaller, step 2 (derive): too small."
    )
    assert result.job("halve")["error_at"] == {"job": "smaller", "loop": "halve", "step": 2}
    assert not strays(result)


def test_a_decimal_that_gains_digits_is_not_rounded(run):
    workflow = """
    inputs: {t: {path: in.csv}}
    jobs:
      seed: {from: t, steps: [{aggregate: {values: {x: sum(v)}}}]}
      a:
        from: seed
        keep: true
        loop: {max_rounds: 3, next: b, jobs: {b: {from: previous, steps: [{derive: {x: x * 0.5}}]}}}
    """
    assert run(workflow, {"in.csv": "v\n6\n"}).rows("a") == [(0.75,)]


def test_random_values_are_drawn_again_each_round(run):
    jobs = {"smaller": {"from": "seed", "steps": [{"derive": {"n": "random()"}}]}}
    result = run(halving(until=None, max_rounds=3, keep_rounds=True, jobs=jobs), FILES)
    assert len(set(result.rows("halve_rounds"))) == 3


def test_a_sort_s_files_outlast_a_round_if_the_next_reads_them_again(run):
    document = halving(until=None, max_rounds=3)
    document["jobs"]["halve"]["loop"]["jobs"]["drawn"] = {
        "from": "many",
        "reducers": 4,
        "steps": [{"sort": "n"}, {"filter": "random() < 2"}, {"output": "drawn"}],
    }
    document["inputs"]["many"] = {"path": "many.csv"}
    files = FILES | {"many.csv": "n\n" + "".join(f"{n}\n" for n in range(400, 0, -1))}
    result = run(document, files, split_size=200)
    assert result.rows("drawn") == [(n,) for n in range(1, 401)]
