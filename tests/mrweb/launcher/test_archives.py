import tarfile
from pathlib import PurePath

import pytest

from mrweb.launcher import archives

pytestmark = pytest.mark.own_database


@pytest.fixture
def packed(tmp_path):
    """A folder behind a link, as when an admin has moved it to another disk."""
    (real := tmp_path / "real/day=1").mkdir(parents=True)
    (real / "a.csv").write_text("n\n1\n")
    (real / "linked.csv").hardlink_to(real / "a.csv")
    (real / "elsewhere").symlink_to(tmp_path)
    (real / "skipped").touch()
    (tmp_path / "runs").symlink_to(real.parent)
    with tarfile.open(tmp_path / "packed.tar", "w") as archive:
        archives.add(archive, tmp_path / "runs", PurePath("runs"), lambda n: n.name == "skipped")
    return tmp_path / "packed.tar"


def test_files_and_hard_links_come_back_and_nothing_else(packed, tmp_path):
    archives.extract(packed, tmp_path / "out")
    first, second = sorted((tmp_path / "out/runs/day=1").iterdir())
    assert (first.name, second.name, second.read_text()) == ("a.csv", "linked.csv", "n\n1\n")
    assert first.samefile(second)


def test_a_cut_anywhere_is_noticed(packed, tmp_path):
    whole = packed.read_bytes()
    for size in range(0, len(whole.rstrip(b"\0")) + tarfile.BLOCKSIZE, 128):
        packed.write_bytes(whole[:size])
        with pytest.raises(tarfile.TarError):
            archives.extract(packed, tmp_path / str(size))


@pytest.mark.parametrize(
    ("name", "kind", "link"),
    [
        ("../escaped", tarfile.REGTYPE, ""),
        ("runs", tarfile.SYMTYPE, ".."),
        ("runs", tarfile.LNKTYPE, "../odd.tar"),
        ("runs", tarfile.FIFOTYPE, ""),
    ],
)
def test_a_member_that_could_reach_outside_is_refused(tmp_path, name, kind, link):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, link
    with tarfile.open(tmp_path / "odd.tar", "w") as archive:
        archive.addfile(member)
    with pytest.raises(tarfile.TarError, match=r"outside|neither"):
        archives.extract(tmp_path / "odd.tar", tmp_path / "out")
    assert [path.name for path in tmp_path.rglob("*") if not path.is_dir()] == ["odd.tar"]
