"""What happens before and after a call's job: unpacking archives, cutting inputs, packing parts."""

import bz2
import codecs
import itertools
import os
import subprocess
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from engine.errors import WorkflowError
from engine.hadoop.flags import Translation
from engine.storage import durable
from engine.storage.errors import InputError
from engine.storage.listing import Location, list_files
from engine.storage.s3 import is_s3

_COMPRESSORS: dict[str, Callable[[], Any]] = {
    ".deflate": zlib.compressobj,
    ".gz": lambda: zlib.compressobj(wbits=16 + zlib.MAX_WBITS),
    ".bz2": bz2.BZ2Compressor,
}
_MOST_MAPPERS = 100_000


def staged(call: Translation, folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The call's workflow and inputs, with whatever must be made for them put in `folder`."""
    files = list(call.step["files"])
    for number, (archive, name) in enumerate(call.archives):
        _unpack(archive, unpacked := folder / f"archive{number}")
        files.append(f"{unpacked}#{name}")
    paths = call.paths
    if call.lines_a_mapper:
        paths = [str(_cut(call, folder / "lines"))]
    inputs = {f"input{number}": path for number, path in enumerate(paths, 1)}
    return call.workflow(list(inputs), call.step | {"files": files}), inputs


def _unpack(archive: Path, folder: Path) -> None:
    """Neither unpacker writes outside the folder. Like Hadoop, this makes the files executable."""
    folder.mkdir()
    try:
        if archive.suffix.lower() in (".zip", ".jar"):
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
        else:
            command = ["tar", "--no-same-owner", "-xf", str(archive), "-C", str(folder)]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise ValueError(done.stderr.partition("\n")[0])
    except (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise WorkflowError(f"-archives: {archive} can't be unpacked: {error}") from None
    for path in folder.rglob("*"):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & 0o777 | 0o755)


def _cut(call: Translation, folder: Path) -> Path:
    """NLineInputFormat: a file for each mapper, named as the one that its lines come from."""
    if any(map(is_s3, call.paths)):
        raise WorkflowError("-input: NLineInputFormat reads only local files. Copy them here.")
    try:
        files = [file for path in call.paths for file in list_files(Location.of(path))]
    except InputError as error:
        raise WorkflowError(f"-input: {error}") from None
    numbers = itertools.count()
    for file in files:
        if file.compression:
            raise WorkflowError(f"-input: NLineInputFormat can't read {file.name}. Unpack it.")
        lines = _lines(file.path, call.offset_joint)
        while some := list(itertools.islice(lines, call.lines_a_mapper)):
            if (number := next(numbers)) == _MOST_MAPPERS:
                raise WorkflowError(
                    f"-inputformat: that makes over {_MOST_MAPPERS:,} mappers. "
                    "Raise mapreduce.input.lineinputformat.linespermap."
                )
            (own := folder / f"{number:06}").mkdir(parents=True)
            (own / Path(file.name).name.lstrip("._")).write_bytes(b"".join(some))
    if not folder.exists():
        raise WorkflowError("-input: there are no lines, so NLineInputFormat makes no mappers.")
    return folder


def _lines(path: Path, joint: bytes | None) -> Iterator[bytes]:
    """Each line, after its offset in bytes and `joint` if there is one."""
    offset = 0
    with path.open(encoding="latin-1", newline="") as file:  # a character for each byte
        for line in (text.encode("latin-1") for text in file):
            key = b"" if joint is None else b"%d%b" % (offset, joint)
            yield (
                key + line.removeprefix(b"" if offset else codecs.BOM_UTF8).rstrip(b"\r\n") + b"\n"
            )
            offset += len(line)


def finish_parts(call: Translation, folder: Path) -> None:
    """Gives the part files Hadoop's names and compression."""

    def finish(part: Path) -> None:
        if call.lazy and not part.stat().st_size:
            part.unlink()
        elif call.ending:
            _compress(part, part.with_suffix(call.ending))
        else:
            part.rename(part.with_suffix(""))

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(finish, list(folder.glob("part-*"))))


def _compress(part: Path, target: Path) -> None:
    compressor = _COMPRESSORS[target.suffix]()
    with part.open("rb") as plain, target.open("wb") as packed:
        while block := plain.read(1 << 20):
            packed.write(compressor.compress(block))
        packed.write(compressor.flush())
    durable.sync(target)
    part.unlink()
