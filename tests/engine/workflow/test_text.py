import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import WorkflowError, limits
from engine.workflow.text import dump, parse, read

TEXT = st.text(st.characters(codec="utf-8"), max_size=12) | st.sampled_from(
    ["no", "1", "1e3", "null", "2026-01-31", "a, b", " x\n y\n", "x\n\n", "=", "<<", "~", "true"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=12,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=3))
def test_any_document_survives_yaml_and_json_in_key_order(document):
    assert repr(parse(dump(document))) == repr(document)


def test_yaml_1_2_leaves_words_and_dates_as_text():
    assert parse("a: [no, on, 2026-01-31, 1:30]\n2: x") == {
        "a": ["no", "on", "2026-01-31", "1:30"],
        "2": "x",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_workflow_saved_on_windows(tmp_path, encoding):
    (tmp_path / "w.yaml").write_bytes("name: Café\r\nformat: 1\r\n".encode(encoding))
    assert read(tmp_path / "w.yaml") == {"name": "Café", "format": 1}


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n b: [", "line 2, column 3: this is not valid YAML"),
        ("a: 1\na: 2", 'duplicate key "a"'),
        ('{"a": 1, "a": 2}', "The key a is given twice"),
        ("- a", "A workflow is a mapping"),
        ("", "A workflow is a mapping"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("a: &x [*x]", "nested more than"),
        ("a: " + "[" * 5000, "nested more than"),
        (LAUGHS, "counting what its aliases stand for"),
        ("a: &x 1\nb: [" + "*x, " * 1001 + "]", "more than 1,000 YAML aliases"),
        ("a: " + "x" * limits.WORKFLOW_BYTES, "over the limit of 2,000,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_text_that_is_refused(text, message):
    with pytest.raises(WorkflowError, match=message):
        parse(text)
