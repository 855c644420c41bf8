import json

import pytest
from django.core.exceptions import ValidationError

from engine.workflow.combining import prefixes
from engine.workflow.text import parse
from mrweb.runs.submission import submit
from mrweb.workflows.combining import combine
from mrweb.workflows.models import Workflow
from mrweb.workflows.suggestions import suggest
from tests.mrweb.runs.helpers import DAYS, SALES, SHOPS, TOTALS, finish, held_workflow, rows, save

# Every way of naming a job, an output or a parameter, with the names that TOTALS has.
TANGLED = """
name: Big sales!
params: {floor: 6}
inputs: {rows: {dataset: sales}}
jobs:
  by_shop:
    from: rows
    bad_records: 1
    steps:
      - output: {name: big, where: amount >= $floor}
      - derive: {note: "'$floor'"}
      - distinct
      - output: shops
  by_day:
    from: [by_shop.big]
    after: by_shop
    keep: true
    steps:
      - join: {with: by_shop, by: [day, shop], how: semi}
  doubled:
    from: by_day
    loop:
      max_rounds: $floor
      next: twice
      jobs:
        twice: {from: previous, steps: [{derive: {amount: amount * 2}}]}
    steps: [{select: [amount]}, {output: days}]
"""


def test_combined_workflows_share_one_scan_and_keep_their_rows(client_for, editor, workflow):
    chosen = {"name": "Both", "workflows": [workflow.pk, save(editor, TANGLED).pk]}
    response = client_for(editor).post("/runs/combine/", chosen)
    assert response.status_code == 302, response.context["form"].errors
    combined = Workflow.objects.get(name="Both")
    assert response.url == combined.get_absolute_url()
    assert client_for(editor).post("/runs/combine/", chosen).url == response.url
    assert combined.document()["params"] == {"sales_floor": 0, "big_sales_floor": 6}

    run = finish(submit(editor, combined))
    assert (run.status, run.bytes_read) == ("succeeded", len(SALES))
    assert (rows(run, "sales_shops"), rows(run, "sales_days")) == (SHOPS, DAYS)
    assert rows(run, "big_sales_days") == [("1920",), ("448",)]
    assert [row[2] for row in rows(run, "big_sales_by_day")] == ["7", "30"]
    assert {row[3] for row in rows(run, "big_sales_shops")} == {"$floor"}


def test_a_parameter_with_one_default_is_shared_and_other_inputs_stay_apart():
    other = parse(TOTALS.replace("{dataset: sales}", "{dataset: sales, files: '${floor}.csv'}"))
    combined = combine("Both", [parse(TOTALS), other])
    assert combined["params"] == {"floor": 0}
    assert list(combined["inputs"]) == ["sales", "sales2_sales"]
    assert combined["jobs"]["sales2_by_day"]["from"] == "sales2_sales"


@pytest.mark.parametrize(
    "step",
    [
        {"filter": "é > @ /* it's $floor */ and @ < 9 -- $floor"},
        {"derive": {"$floor": "$$ $floor $$ || E'\\' $floor' || \"$floor\" || a$floor || @"}},
        {"top": {"n": "@", "order": ["abs(x - @) desc"], "description": "$floor"}},
        {"split": {"separator": "$floor", "fields": "@", "columns": {"a": {"field": "@"}}}},
        {"window": {"values": {"a": "sum(x) + @ + $floors"}, "frame": "rows @ preceding"}},
        {"counter": {"name": "n", "where": "x > @", "add": "@"}},
    ],
)
def test_a_parameter_is_renamed_only_where_it_is_one(step):
    def with_parameter(name):
        return json.loads(json.dumps(step).replace("@", name))

    job = {"from": "t", "steps": [with_parameter("$Floor")]}
    first = {"name": "a", "params": {"floor": 1}, "inputs": {"t": {}}, "jobs": {"j": job}}
    combined = combine("Both", [first, parse(TOTALS)])
    assert combined["jobs"]["a_j"]["steps"] == [with_parameter("$a_floor")]


def test_no_prefix_begins_another():
    names = ["a", "a b", "", "", "2026 report", "日本"]
    found = prefixes([{"name": name} for name in names])
    assert found == ["a_", "ab_", "workflow_", "workflow2_", "report_", "日本_"]
    assert sum(a.startswith(b) for a in found for b in found) == len(names)


def test_a_parameter_that_code_may_read_is_not_renamed():
    def combined(step):
        job = {"from": "t", "steps": [step]}
        first = {"name": "a", "params": {"floor": 1}, "inputs": {"t": {}}, "jobs": {"j": job}}
        return combine("Both", [first, parse(TANGLED)])

    assert combined({"python": {"code": "floor = ctx.params['other'] + ctx.params.get('n')"}})
    assert combined({"streaming": {"mapper": "grep floor $mrweb_param_floors"}})
    for step in (
        {"python": {"code": "ctx.params['floor']"}},
        {"reduce": {"code": "print(**ctx.params)"}},
        {"streaming": {"mapper": "grep $mrweb_param_floor"}},
    ):
        with pytest.raises(ValidationError, match="parameter floor different defaults"):
            combined(step)


def test_an_editor_may_combine_saved_code(client_for, editor, coder, workflow):
    chosen = {"name": "Both", "workflows": [workflow.pk, save(coder, held_workflow("/x")).pk]}
    assert client_for(editor).post("/runs/combine/", chosen).status_code == 302


def test_a_draft_is_not_combined(client_for, editor, workflow):
    draft = save(editor, TOTALS.replace("from: sales", "from: sails"))
    chosen = {"name": "Both", "workflows": [workflow.pk, draft.pk]}
    assert "Did you mean sales?" in client_for(editor).post("/runs/combine/", chosen).text
    assert Workflow.objects.count() == 2


def test_workflows_on_one_dataset_are_suggested_with_the_saving(editor, workflow, make_dataset):
    make_dataset("other", {"a.csv": SALES})
    sharing = [workflow, save(editor, TANGLED), save(editor, TOTALS)]
    alone = save(editor, TOTALS.replace("dataset: sales", "dataset: other"))
    drafts = [save(editor, text) for text in ("inputs: 3", *["inputs: {a: {dataset: gone}}"] * 2)]
    drafts.append(save(editor, TOTALS.replace("from: sales", "from: sails")))

    (suggestion,) = suggest([*sharing, alone, *drafts])
    assert (suggestion.workflows, suggestion.saved) == (sharing, 2 * len(SALES))


def test_a_scan_that_the_planner_would_not_share_is_not_promised(editor, workflow):
    looping = """
inputs: {sales: {dataset: sales}}
jobs:
  all:
    from: sales
    merge: false
    loop: {max_rounds: 2, next: again, jobs: {again: {from: sales}}}
    keep: true
"""
    assert suggest([workflow, save(editor, looping)]) == []
