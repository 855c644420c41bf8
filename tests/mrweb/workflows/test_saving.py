"""Documents as rows, versions and revisions."""

import json
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mrweb.workflows import examples, saving
from mrweb.workflows.models import Dependency, Job, Step, Workflow
from mrweb.workflows.saving import save_document
from mrweb.workflows.stale import StaleSave

CODE = {"python": {"code": "def mapper(row, ctx):\n    yield row\n"}}


def with_steps(*steps, name="a"):
    return {"format": 1, "jobs": {name: {"from": "x", "steps": list(steps)}}}


def stored(workflow):
    return json.dumps(Workflow.objects.get(pk=workflow.pk).document())


def autosave(user, document, workflow):
    return save_document(user, document, workflow, version=workflow.version, amend=True)


def mappings(**values):
    pairs = st.one_of(*(st.tuples(st.just(key), value) for key, value in values.items()))
    return st.lists(pairs, max_size=6).map(dict)


names = st.sampled_from(["a", "A", "b", "2", "1", "steps", "é/x"])
odd_names = st.sampled_from(["", "\0", "x" * 201])
scalars = st.sampled_from([None, True, 0, 1.0, 2**70]) | names | odd_names
junk = (
    scalars
    | st.lists(scalars, max_size=2)
    | st.dictionaries(names | odd_names, scalars, max_size=2)
)
sources = names | st.lists(names, max_size=3) | junk
steps = st.lists(st.dictionaries(names, junk, min_size=1, max_size=1) | junk, max_size=3)


def jobs(loop):
    job = mappings(**{"from": sources}, after=sources, steps=steps | junk, keep=junk, loop=loop)
    return st.dictionaries(names, st.one_of(job, job, junk), max_size=3)


drafts = mappings(
    name=junk, description=junk, inputs=junk, jobs=jobs(mappings(jobs=jobs(junk), next=junk) | junk)
) | mappings(jobs=junk)


@settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(drafts, drafts)
def test_any_draft_comes_back_exactly_also_over_another(coder, first, second):
    expected = json.dumps(first), json.dumps(second)
    workflow = save_document(coder, first)
    assert stored(workflow) == expected[0]
    assert stored(save_document(coder, second, workflow)) == expected[1]


def test_every_example_comes_back_exactly(coder):
    assert len(examples.gallery()) > 3
    for example in examples.gallery().values():
        assert stored(save_document(coder, example.document)) == json.dumps(example.document)


def test_jobs_steps_and_dependencies_are_rows(editor):
    inner = {"i": {"from": "previous", "steps": [{"filter": "n > 1"}]}}
    job = {"from": ["x", "y"], "after": ["z"], "loop": {"jobs": inner}, "steps": [{"output": "o"}]}
    save_document(editor, {"jobs": {"outer": job}})
    assert sorted(str(job).split(" in ")[0] for job in Job.objects.all()) == ["outer", "outer/i"]
    assert sorted(Step.objects.values_list("job__name", "kind", "settings")) == [
        ("i", "filter", '"n > 1"'),
        ("outer", "output", '"o"'),
    ]
    found = sorted(map(str, Dependency.objects.all()))
    assert found == ["after z", "from previous", "from x", "from y"]


def test_a_stale_save_changes_nothing_but_a_repeated_one_is_not_stale(editor):
    workflow = save_document(editor, {"name": "one"})
    save_document(editor, {"name": "two"}, workflow, version=1)
    assert save_document(editor, {"name": "two"}, workflow, version=1).version == 2
    with pytest.raises(StaleSave):
        save_document(editor, {"name": "three"}, workflow, version=1)
    assert stored(workflow) == '{"name": "two"}'


def test_one_persons_quick_saves_make_one_revision(editor, coder):
    workflow = save_document(editor, with_steps())
    for user, where in ((editor, "1"), (editor, "2"), (coder, "3")):
        autosave(user, with_steps({"filter": where}), workflow)
    latest = workflow.revisions.first()
    workflow.revisions.update(started_at=latest.started_at - timedelta(minutes=3))
    autosave(coder, with_steps({"filter": "3"}, name="b"), workflow)
    assert list(workflow.revisions.values_list("version", "changes")) == [
        (5, "Added job b; removed job a"),
        (4, "Changed job a"),
        (3, "Changed job a"),
        (1, ""),
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"jobs": {"a": {}, "b": {}}}, {"jobs": {"a": {}}}),
        ({"params": {"n": 1}}, {"params": {}}),
        (with_steps({"filter": "n > 1"}, "distinct"), with_steps({"filter": "n > 1"})),
        (with_steps({"filter": "n > 1"}), with_steps({"derive": {"m": "2 * k"}})),
        ({"description": "Three long paragraphs"}, {"description": "Typed over it by mistake"}),
    ],
)
def test_work_that_an_autosave_discards_stays_in_a_revision(editor, first, second):
    workflow = save_document(editor, {})
    for document in (first, second):
        autosave(editor, document, workflow)
    assert [revision.document() for revision in workflow.revisions.all()] == [second, first, {}]


def test_a_version_whose_revision_was_deleted_is_kept_when_it_is_replaced(editor):
    workflow = save_document(editor, {"name": "one"})
    workflow.revisions.all().delete()
    save_document(editor, {"name": "two"}, workflow)
    assert workflow.revisions.get(version=1).document() == {"name": "one"}


def test_only_the_latest_revisions_are_kept(editor, monkeypatch):
    monkeypatch.setattr(saving, "KEPT_REVISIONS", 2)
    workflow = None
    for name in "abcd":
        workflow = save_document(editor, {"name": name}, workflow, note=name)
    assert [revision.note for revision in workflow.revisions.all()] == ["d", "c"]


def test_an_editor_can_neither_add_nor_restore_code(editor, coder):
    with pytest.raises(PermissionDenied):
        save_document(editor, with_steps(CODE))
    assert not Workflow.objects.exists()

    workflow = save_document(coder, with_steps(CODE))
    save_document(editor, with_steps({"filter": "true"}, CODE, name="renamed"), workflow)
    save_document(editor, with_steps(), workflow)
    with pytest.raises(PermissionDenied):
        saving.restore(editor, workflow.revisions.get(version=1))
    assert stored(workflow) == json.dumps(with_steps())


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("x" * 2_000_000, "the limit of 2,000,000"),
        (float("nan"), "JSON can't"),
        ("\ud800", "half of a surrogate pair"),
        (json.loads("[" * 60 + "]" * 60), "40 levels"),
    ],
    ids=["large", "nan", "surrogate", "deep"],
)
def test_what_cannot_be_stored_is_refused(editor, value, complaint):
    with pytest.raises(ValidationError, match=complaint):
        save_document(editor, {"params": value})
