import json

import pytest

from engine import WorkflowError

ORDERS = "id,account,amount\n1,a,5\n2,b,-1\n3,x,\n3,a,7\n5,,2\n"
FILES = {"orders.csv": ORDERS, "accounts.csv": "account\na\nb\nb\n"}
INPUTS = {"orders": "orders.csv", "accounts": "accounts.csv"}
KNOWN = {"with": "accounts", "by": ["account"]}
#: A check, its status, and the ids of the offenders.
CASES = [
    ({"expect": "amount > 0"}, "failed", [2, 3]),
    ({"expect": "amount > 0 and random() < 2"}, "failed", [2, 3]),
    ({"expect": "amount > 0", "where": "id > 2"}, "failed", [3]),
    ({"expect": "amount > 0", "allow": 2}, "passed", [2, 3]),
    ({"expect": "amount > 0", "allow": "40%"}, "passed", [2, 3]),
    ({"expect": "amount > 0", "allow": "39.9%", "then": "warn"}, "warned", [2, 3]),
    ({"expect": "id > 0"}, "passed", []),
    ({"unique": ["id"]}, "failed", [3, 3]),
    ({"unique": ["id"], "where": "amount > 0"}, "passed", []),
    ({"unique": ["id", "account"]}, "passed", []),
    ({"references": KNOWN}, "failed", [3, 5]),
    ({"references": KNOWN, "where": "account is not null", "show": ["id"]}, "failed", [3]),
    ({"rows": {"min": 5, "max": 5}}, "passed", []),
    ({"rows": {"min": 1}, "where": "id > 9"}, "failed", []),
    ({"rows": {"max": 4}}, "failed", []),
]


def checking(check, **job):
    return {"from": "orders", "steps": [{"check": {"name": "c"} | check}]} | job


@pytest.mark.parametrize(("split_size", "job"), [(None, {}), (12, {"reducers": 3})])
def test_each_kind_of_check_finds_its_offenders(run, split_size, job):
    jobs = {f"j{n}": checking(check, **job) for n, (check, *_) in enumerate(CASES)}
    for name, each in jobs.items():
        each["steps"].append({"output": name})
    result = run({"inputs": INPUTS, "jobs": jobs}, FILES, split_size=split_size)
    for name, (check, status, ids) in zip(jobs, CASES, strict=True):
        (found,) = result.job(name)["checks"]
        assert (found["status"], found["offending"]) == (status, len(ids)), check
        assert (name in result.outputs()) == (status != "failed") == (result.folder / name).exists()
        if ids:
            at = list(result.outputs()[found["output"]]["columns"]).index("id")
            assert [row[at] for row in result.rows(found["output"])] == ids, check
        if status != "failed":
            assert [row[0] for row in result.rows(name)] == [1, 2, 3, 3, 5]
    assert result.rows("j0_c_offenders") == [
        ("orders.csv", 3, 2, "b", -1),
        ("orders.csv", 4, 3, "x", None),
    ]
    assert result.errors()["j0"] == (
        "job j0, step 1 (check): orders.csv line 3: c failed: in 2 of 5 rows, amount > 0 is not "
        "true. See the output j0_c_offenders."
    )
    assert json.loads((result.folder / "run.json").read_text()) == result.report


def test_a_failed_check_stops_what_waits_and_a_warning_outlasts_a_resume(run):
    jobs = {
        "guard": checking({"unique": ["id"]}),
        "later": {"from": "orders", "after": ["guard"], "steps": [{"output": "o"}]},
        "lenient": checking({"expect": "amount > 0", "then": "warn"}),
    }
    first = run({"inputs": INPUTS, "jobs": jobs}, FILES)
    assert list(first.statuses().values()) == ["failed", "dependency_failed", "succeeded"]
    again = run({"inputs": INPUTS, "jobs": jobs}, resume=first.folder, out=first.folder)
    assert again.job("lenient")["reused"] and again.statuses() == first.statuses()
    assert again.report["warnings"] == first.report["warnings"] != []
    assert len(again.rows("lenient_c_offenders")) == len(again.rows("guard_c_offenders")) == 2


def test_the_first_thousand_offenders_are_the_same_at_any_split_size(run):
    after_shuffle = checking({"expect": "id < 0"})
    after_shuffle["steps"].insert(0, {"distinct": {}})
    jobs = {"a": checking({"expect": "id < 0"}), "b": after_shuffle | {"reducers": 3}}
    files = {"orders.csv": "id\n" + "".join(f"{n}\n" for n in range(3000, 0, -1))}
    result = run({"inputs": {"orders": "orders.csv"}, "jobs": jobs}, files, split_size=3000)
    assert result.rows("a_c_offenders") == [("orders.csv", n + 2, 3000 - n) for n in range(1000)]
    assert result.rows("b_c_offenders") == [(n,) for n in range(1, 1001)]


def test_loops_fail_by_a_check_in_any_round_or_by_not_converging(run):
    def looping(check, **loop):
        steps = [{"derive": {"id": "id + 1"}}, {"check": {"name": "c"} | check}]
        name = f"step{len(check) + len(loop)}"
        loop |= {
            "max_rounds": 4,
            "next": name,
            "jobs": {name: {"from": "previous", "steps": steps}},
        }
        return {"from": "orders", "loop": loop}

    jobs = {
        "failing": looping({"expect": "id < 7"}),
        "warning": looping({"expect": "id <> 2", "then": "warn"}),
        "endless": looping({"expect": "true"}, until="round > 9", must_converge=True),
    }
    result = run({"inputs": INPUTS, "jobs": jobs}, FILES)
    assert list(result.statuses().values()) == ["failed", "succeeded", "failed"]
    assert "round 2" in result.errors()["failing"]
    assert result.rows("step1_c_offenders") == [(7, None, 2)]
    assert result.rows("step2_c_offenders") == [(2, "a", 5)]
    assert "(round 1)" in result.report["warnings"][0]
    assert "max_rounds (4) with until unmet" in result.errors()["endless"]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({}, "give one of expect"),
        ({"expect": "id > 0", "unique": ["id"]}, "has expect already"),
        ({"expect": "id > 0", "allow": 0.01}, "a share such as 1%"),
        ({"rows": {"min": 2, "max": 1}}, "min is above max"),
        (
            {"references": KNOWN | {"by": ["id"]}},
            "references.by: there is no column id in accounts",
        ),
    ],
)
def test_faults(run, check, message):
    with pytest.raises(WorkflowError, match=message):
        run({"inputs": INPUTS, "jobs": {"a": checking(check)}}, FILES)
