"""A run's results, as the web app reads them."""

import pytest

from mrweb.runs.results.datasets import make_dataset as dataset_of
from mrweb.runs.submission import submit
from tests.engine.faulting import Disk
from tests.mrweb.runs.helpers import finish, rows, save

WORKFLOW = """
inputs: {t: {dataset: t}}
jobs: {a: {from: t, steps: [{output: {name: o, format: parquet, partition_by: COLUMNS}}]}}
"""


@pytest.mark.parametrize("columns", ["[]", "[_day, .k]"])
def test_results_and_their_datasets_are_whole_and_synced(editor, make_dataset, columns):
    make_dataset("t", {"a.csv": "n,_day,.k\n1,mon,x\n2,tue,y\n"})
    with Disk() as disk:
        run = finish(submit(editor, save(editor, WORKFLOW.replace("COLUMNS", columns))))
        assert not disk.unsynced(run.folder)
        dataset = dataset_of(editor, run.outputs.get())
        assert not disk.unsynced(dataset.folder)
    assert rows(run, "o") == [("1", "mon", "x"), ("2", "tue", "y")]
    assert list(dataset.source().columns) == ["n", "_day", ".k"]
