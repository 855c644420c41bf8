import itertools

import pytest

from engine.inputs.formats.csv import careful
from tests.engine.inputs.scanning import open_at, scan_source


@pytest.fixture
def save(tmp_path):
    """Saves one file's content, or a folder from a mapping of names to contents."""
    folders = (tmp_path / f"input{n}" for n in itertools.count())

    def save(content, name="t.csv"):
        folder = next(folders)
        files = content if isinstance(content, dict) else {name: content}
        for file, data in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(data.encode() if isinstance(data, str) else data)
        return folder if isinstance(content, dict) else folder / name

    return save


@pytest.fixture
def scratch(tmp_path):
    return tmp_path / "scratch"


@pytest.fixture
def scan(save, scratch, monkeypatch):
    """Reads content whole, in the smallest splits and without the scanner. All must agree."""

    def scan(content, name="t.csv", *, size=1, **options):
        source = open_at(save(content, name), **options)
        whole = scan_source(source, scratch)
        others = [scan_source(source, scratch, size)]
        if source.format == "csv":
            with monkeypatch.context() as patch:
                patch.setattr(careful, "read_clean", lambda *_: None)
                others.append(scan_source(source, scratch))
        for other in others:
            assert other.columns == whole.columns
            assert repr(other.rows) == repr(whole.rows)
            assert (other.bad_records, other.records) == (whole.bad_records, whole.records)
        return whole

    return scan
