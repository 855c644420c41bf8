import pytest

from engine import CodePolicy, design
from engine.inputs import Location
from engine.workflow.bind import Binder
from engine.workflow.spec import parse_step
from engine.workflow.text import parse, read
from tests.engine.running import EXAMPLES


@pytest.fixture
def draft(tmp_path):
    def make(jobs, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.csv").write_text(content)
        document = {"inputs": {name: {"dataset": name} for name in files}} | parse(f"jobs: {jobs}")
        return document, {name: Location(str(tmp_path / f"{name}.csv")) for name in files}

    return make


def test_every_step_has_help_a_valid_example_and_a_widget_for_each_setting():
    entries = design.catalog()["steps"]
    assert len(entries) >= 19
    for entry in entries:
        assert entry["help"]
        assert parse_step({entry["kind"]: entry["example"]}).kind == entry["kind"]
        for setting in entry["schema"]["properties"].values():
            assert setting["description"] and setting["x-widget"]


def test_a_draft_is_described_as_far_as_it_is_valid(draft):
    jobs = (
        "{a: {from: t, steps: [{derive: {m: n / 2}}, {filter: x}, distinct]}, b: {from: t}, c: 5}"
    )
    described = design.describe(*draft(jobs, t="n\n1\n"))
    n, m = {"name": "n", "type": "BIGINT"}, {"name": "m", "type": "DOUBLE"}
    assert described["jobs"]["a"]["columns"] == [[n], [n, m], None, None]
    assert [p["path"] for p in described["problems"]] == [
        ["jobs", "a", "steps", 1, "where"],
        ["jobs", "c"],
    ]
    assert [stage["jobs"] for stage in described["plan"]["stages"]] == [["b"]]


def test_rows_reach_a_step_that_is_unfinished(draft):
    shown = design.preview(
        *draft("{a: {from: t, steps: [{filter: n > 1}, {sort: {}}]}}", t="n\n1\n2\n"), "a", 1
    )
    assert (shown["in"]["rows"], shown["out"], shown["error"]) == ([["2"]], None, None)


def test_a_preview_checks_only_the_jobs_that_lead_to_it(draft, monkeypatch):
    checked, check = [], Binder.check

    def noting(self, job, *others, **options):
        checked.append(job.id.name)
        return check(self, job, *others, **options)

    monkeypatch.setattr(Binder, "check", noting)
    jobs = """{
        Low: {from: t, steps: [{output: {name: small, where: n < 3}}]}, middle: {from: low.small},
        side: {from: t, steps: [{filter: n > 1}]}, apart: {from: t}, later: {from: last},
        last: {from: [middle], steps: [{join: {with: SIDE, by: n}}]}}"""
    arguments = draft(jobs, t="n\n1\n2\n3\n")
    assert design.preview(*arguments, "t", None)["out"]["count"] == 3
    assert design.preview(*arguments, "last", 0)["out"]["rows"] == [["2"]]
    assert sorted(checked) == ["Low", "last", "middle", "side"]


@pytest.mark.parametrize("side", ["big", "cleaned"])
def test_a_join_finds_the_samples_keys_far_into_the_other_side(draft, side):
    big = "k,v\n" + "".join(f"{n},value {n}\n" for n in range(400_000))
    cleaned = "{from: big, steps: [{filter: k > 0}]}"
    jobs = f"{{a: {{from: t, steps: [{{join: {{with: {side}, by: k}}}}]}}, cleaned: {cleaned}}}"
    shown = design.preview(*draft(jobs, t="k\n399998\n-1\n", big=big), "a", 0)
    assert shown["out"]["rows"] == [["399998", "value 399998"]]


def test_a_loop_shows_its_first_round(run):
    folder = EXAMPLES / "kmeans"
    inputs = {"points": Location(str(folder / "points.csv"))}
    shown = design.preview(read(folder / "workflow.yaml"), inputs, "centres/means", 4)
    first_round = sorted(run(folder / "workflow.yaml").rows("centres_rounds")[:3])
    assert sorted(tuple(map(float, row)) for row in shown["out"]["rows"]) == first_round


def test_code_runs_only_when_asked_and_a_trial_finds_its_columns(draft):
    code = "def mapper(row, ctx): yield dict(half=row['n'] / 2, tags=['x'])"
    arguments = draft(
        f'{{a: {{from: t, steps: [{{python: {{code: "{code}", columns: {{half: double}}}}}}]}}}}',
        t="n\n1\n",
    )
    withheld = design.preview(*arguments, "a", 0)
    assert (withheld["needs_code"], withheld["in"]["count"], withheld["out"]) == (True, 1, None)
    assert design.preview(*arguments, "a", 0, policy=CodePolicy())["out"]["rows"] == [["0.5"]]
    assert design.trial(*arguments, "a", 0, policy=CodePolicy()) == {
        "columns": {"half": "double", "tags": "varchar[]"},
        "error": None,
    }
