import pytest

FILES = {"l.csv": "k,a\n-1,x\n2,y\n,z\n", "r.csv": "id,b\n-1,p\n-1,q\n3,r\n,s\n"}
MATCHED = {(-1, "x", "p"), (-1, "x", "q")}
OURS = {(2, "y", None), (None, "z", None)}


def joining(settings, **job):
    return {
        "inputs": {"l": {"path": "l.csv", "types": {"k": "integer"}}, "r": {"path": "r.csv"}},
        "jobs": {
            "j": {"from": "l", "steps": [{"join": {"with": "r"} | settings}, {"output": "o"}]} | job
        },
    }


@pytest.mark.parametrize("job", [{}, {"reducers": 4}], ids=["broadcast", "repartitioned"])
@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("inner", MATCHED),
        ("left", MATCHED | OURS),
        ("full", MATCHED | OURS | {(3, None, "r"), (None, None, "s")}),
        ("semi", {(-1, "x")}),
        ("anti", {(2, "y"), (None, "z")}),
    ],
)
def test_keys_of_different_types_match_and_null_matches_nothing(run, how, expected, job):
    result = run(joining({"by": {"k": "id"}, "how": how}, **job), FILES, split_size=5)
    assert sorted(result.rows("o"), key=repr) == sorted(expected, key=repr)
    assert result.counters()["j"]["engine"]["input_records"] == 3


def test_cross_with_a_prefix(run):
    result = run(joining({"how": "cross", "prefix": "r_"}), FILES, split_size=5)
    assert list(result.outputs()["o"]["columns"]) == ["k", "a", "r_id", "r_b"]
    assert len(set(result.rows("o"))) == 12
