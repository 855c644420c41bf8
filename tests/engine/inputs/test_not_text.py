"""A file that is not the text it is named as is refused, never read as noise."""

import bz2
import gzip
import lzma

import pyarrow as pa
import pytest

from engine.inputs import InputError
from tests.engine.inputs.scanning import open_at, scan_source

TEXTS = {
    "t.csv": "name,n\nx,1\n",
    "t.tsv": "имя\tn\nя\t1\n",
    "t.log": "日本\n",
    "t.json": '{"a":1}',
}
OTHERS = {
    "zip": (b"PK\x03\x04\x14", "End its name in .zip"),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "format: xlsx"),
    "parquet": (b"PAR1\x15\x04", "format: parquet"),
    "gz": (gzip.compress(b"a\n1\n"), "it is packed"),
    "bz2": (bz2.compress(b"a\n1\n"), "it is packed"),
    "xz": (lzma.compress(b"a\n1\n"), "it is packed"),
    "zst": (pa.compress(b"a\n1\n", "zstd", asbytes=True), "it is packed"),
}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", TEXTS)
def test_utf16_without_a_mark_needs_its_encoding(save, scratch, name, encoding):
    path = save(TEXTS[name].encode(encoding), name)
    with pytest.raises(InputError, match=f"{name}: .*Set encoding"):
        open_at(path)
    clean = scan_source(open_at(save(TEXTS[name], name)), scratch)
    assert scan_source(open_at(path, encoding=encoding), scratch).rows == clean.rows


def test_a_given_encoding_lets_nul_bytes_pass(scan):
    assert scan("a\0\nb\n", "t.log", encoding="utf-8").column("line") == ["a\0", "b"]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.log.1"])
@pytest.mark.parametrize("kind", OTHERS)
def test_another_kind_of_file_is_named(save, name, kind):
    content, message = OTHERS[kind]
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        open_at(save(content, name))
