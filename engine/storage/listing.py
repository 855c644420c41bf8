"""Finding an input's files."""

import contextlib
import fnmatch
import glob
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.errors import choices, nearest
from engine.frozen import frozen
from engine.storage.commits import UnfinishedCommit, recover
from engine.storage.connections import Bucket, Remote
from engine.storage.errors import InputError
from engine.storage.files import ZIP_ERRORS, Changed, Stamp, StoredFile, archive
from engine.storage.objects import StoredObject
from engine.storage.s3 import Refused, bucket_and_key, is_s3

_WILDCARD = re.compile(r"[*?\[]")
#: The last marks the lock file of a workbook that is open in Excel.
_HIDDEN = (".", "_", "~$")
ZIP_MEMBERS = 10_000
#: A zip may unpack to 1 GB, or to this many times its size if that is more.
ZIP_RATIO = 200


@frozen
class Location:
    """A file, folder or glob, absolute or in S3. With `within`, every file must lie there."""

    path: str
    within: Path | None = None
    #: What the cache holds from these files is filed under it, and can be deleted by it.
    tag: str | None = None
    #: The connection that it is reached through. With no `path`, the input itself says where.
    remote: Remote | None = None

    @staticmethod
    def of(place: "str | Path | Location") -> "Location":
        if isinstance(place, Location):
            return place
        return Location(str(place if is_s3(place) else Path(place).absolute()))


def is_hidden(name: str, is_folder: bool) -> bool:
    """Whether folders and globs skip a name, such as _SUCCESS.

    A partition's folder, `_column=value`, is data. So may a file be that has an extension.
    """
    if is_folder:
        return name.startswith(_HIDDEN) and "=" not in name
    return name.startswith(_HIDDEN) and not (name.startswith("_") and "." in name)


def list_files(
    location: Location,
    only: str | None = None,
    out: Path | None = None,
    pattern: str | None = None,
    unzip: bool = False,
) -> tuple[StoredFile, ...]:
    """The files, in order of their names.

    `only` is a glob that picks some of them. `pattern` is the path as a glob, where that differs.
    With `unzip`, a zip's members take its place, as if it were a folder.

    None is in `out`, the real path of the run's own folder, or a run would read its last results
    and then delete them. A folder or a glob passes over it, and a path into it is refused.
    """
    if isinstance(location.remote, Bucket):
        return _in_bucket(location.remote, location.path, pattern or location.path, only, unzip)
    path = Path(location.path)
    within = location.within.resolve() if location.within else None
    try:
        real = Path(os.path.realpath(path))
        if out and real.is_relative_to(out):
            raise InputError(
                f"{path.name if within else path} is in the run's own folder, which the run "
                "would replace. Copy it elsewhere, or choose another --out."
            )
        for above in real.parents:  # it may be an output of another run
            recover(above)
        folder, wanted = _divide(path, Path(pattern or path))
        _check_inside(folder.joinpath(*wanted[:1]) if path.is_file() else folder, within, path.name)
        names = [path.name] if path.is_file() else sorted(_walk(folder, wanted, within, out))
        files = _chosen(
            names, lambda name: _described(folder / name, name, within), path.name, only, unzip
        )
    except OSError as error:
        name = Path(error.filename or path).name
        raise InputError(f"it can't be read: {error.strerror}.", name) from None
    except UnfinishedCommit as error:
        raise InputError(f"it is in a run's folder that can't be opened: {error}") from None
    except ValueError:
        raise InputError("the path holds a character that no file's name can.") from None
    if not files:
        raise InputError(_nothing_at(path, within, out))
    return files


def _chosen(
    names: list[str], described: Callable[[str], StoredFile], asked: str, only: str | None,
    unzip: bool,
) -> tuple[StoredFile, ...]:  # fmt: skip
    """`asked` is the last part of the input's path."""
    found: dict[str, StoredFile | None] = {}
    for name in names:
        if unzip and name.lower().endswith(".zip"):
            found |= _members(described(name), alone=names == [asked])
        else:
            found[name] = None
    names = _picked(list(found), only) if only else list(found)
    return tuple(found[name] or described(name) for name in _without_metadata(names, only or asked))


def _in_bucket(
    remote: Bucket, path: str, pattern: str, only: str | None, unzip: bool
) -> tuple[StoredFile, ...]:
    bucket, key = bucket_and_key(address := remote.address(path))
    parts = key.removesuffix("/").split("/") if key else []
    found = {parts[-1]: one} if (one := object_at(remote, bucket, key)) else {}
    if not found:
        globs = bucket_and_key(remote.address(pattern))[1].removesuffix("/").split("/")
        fixed = min(_fixed_parts(globs), len(parts))
        folder, wanted = "".join(f"{part}/" for part in parts[:fixed]), globs[fixed : len(parts)]
        start = _WILDCARD.split(wanted[0])[0] if wanted else ""
        for each in remote.store.objects(bucket, folder + start):
            name = each["Key"].removeprefix(folder)
            # Consoles and Hadoop make empty objects that stand for folders.
            if name and not name.endswith(("/", "_$folder$")) and _matches(name, tuple(wanted)):
                found[name] = each
    names, asked = sorted(found), parts[-1] if parts else ""
    files = _chosen(
        names, lambda n: described_object(remote, bucket, n, found[n]), asked, only, unzip
    )
    if not files:
        raise InputError(f"no object is at, under or matched by {address}.")
    return files


def object_at(remote: Bucket, bucket: str, key: str) -> dict[str, Any] | None:
    """As a listing has it. Keys that may read one object needn't be allowed to list any."""
    if key and not key.endswith("/"):
        with contextlib.suppress(Refused), remote.store.client(f"s3://{bucket}/{key}") as client:
            found = client.head_object(Bucket=bucket, Key=key)
            if found.get("ETag") and "directory" not in found.get("ContentType", ""):
                return {**found, "Key": key, "Size": found["ContentLength"]}
    return None


def described_object(remote: Bucket, bucket: str, name: str, listed: dict[str, Any]) -> StoredFile:
    store, key, etag, size = remote.store, listed["Key"], listed["ETag"], listed["Size"]
    stamp = Stamp(
        size, int(listed["LastModified"].timestamp()) * 10**9, 0, zlib.crc32(etag.encode())
    )
    stored = StoredObject(bucket, key, etag, size, store, remote.name or None)
    return StoredFile(Path(stored.address), name, size, stamp, remote=stored)


def _members(zipped: StoredFile, alone: bool) -> dict[str, StoredFile]:
    try:
        members = [info for info in archive(zipped).infolist() if not info.is_dir()]
    except ZIP_ERRORS as error:
        message = f"it is damaged, cut short or not a zip ({error}). Get a whole copy."
        raise InputError(message, zipped.name) from None
    most = max(2**30, ZIP_RATIO * zipped.size)
    if len(members) > ZIP_MEMBERS or sum(info.file_size for info in members) > most:
        limit = f"{ZIP_MEMBERS:,} files and {most // 2**20:,} MB for a zip of its size"
        raise InputError(f"it holds more than the limit of {limit}. Unzip it.", zipped.name)
    found = {}
    for info in sorted(members, key=lambda info: info.filename):
        name = info.filename if alone else f"{zipped.name}/{info.filename}"
        *folders, last = info.filename.removeprefix("./").split("/")
        if info.flag_bits & 1 or name in found:
            problem = "twice" if name in found else "locked by a password"
            raise InputError(f"it holds {info.filename} {problem}. Unzip it.", zipped.name)
        if not is_hidden(last, False) and not any(is_hidden(f, True) for f in folders):
            found[name] = replace(
                zipped, name=name, size=info.file_size, outer_size=zipped.size, member=info.filename
            )
    return found


def _without_metadata(names: list[str], asked: str) -> list[str]:
    """`_b.csv` is data beside `a.csv`, or under `*.csv`. `_schema.json` beside them is not."""
    if asked.startswith("_") and not asked.lower().endswith(".zip"):
        return names
    plain = {name for name in names if not Path(name).name.startswith("_")}
    kinds = {Path(name).suffix for name in (*plain, asked)}
    return [name for name in names if name in plain or not plain or Path(name).suffix in kinds]


def _divide(path: Path, pattern: Path) -> tuple[Path, Sequence[str]]:
    """The input's folder, and the parts of the glob below it."""
    if path.is_dir():
        return path, ()
    if path.is_file():
        return path.parent, (path.name,)
    if path.exists():
        raise InputError("it is a pipe or a device. Save its data as a file first.", path.name)
    fixed = min(_fixed_parts(pattern.parts), len(pattern.parts) - 1)
    return Path(*path.parts[:fixed]), pattern.parts[fixed:]


def _fixed_parts(parts: Sequence[str]) -> int:
    """How many parts of a glob come before the first that has a wildcard."""
    wild = (n for n, part in enumerate(parts) if _WILDCARD.search(re.sub(r"\[[*?\[]\]", "", part)))
    return next(wild, len(parts))


def _below(patterns: list[Sequence[str]], name: str, is_folder: bool) -> list[Sequence[str]]:
    """What is left of each glob below a name. An empty glob takes everything."""
    left: list[Sequence[str]] = []
    hidden = is_hidden(name, is_folder)
    for parts in patterns:
        if not parts or parts[0] == "**":
            left += [] if hidden else [parts]
            left += _below([parts[1:]], name, is_folder) if parts else []
        elif fnmatch.fnmatchcase(name, parts[0]) and (not hidden or parts[0][0] == name[0]):
            left.append(parts[1:])
    return list(dict.fromkeys(left))


def _walk(
    folder: Path, wanted: Sequence[str], within: Path | None, out: Path | None
) -> Iterator[str]:
    stack: list[tuple[str, list[Sequence[str]], tuple[Path, ...]]] = [("", [wanted], ())]
    while stack and folder.is_dir():
        prefix, patterns, above = stack.pop()
        real = _check_inside(folder / prefix, within, prefix)
        if real in above or (out and real.is_relative_to(out)):
            continue
        recover(real)
        with os.scandir(real) as entries:
            for entry in entries:
                # entry.is_dir raises for a link that leads to itself, even a hidden one.
                is_folder = Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()
                left = _below(patterns, entry.name, is_folder)
                if out and entry.is_symlink() and Path(os.path.realpath(entry)).is_relative_to(out):
                    continue
                if left and is_folder:
                    stack.append((f"{prefix}{entry.name}/", left, (*above, real)))
                elif not all(left):
                    yield prefix + entry.name


def _matches(name: str, wanted: Sequence[str]) -> bool:
    patterns = [wanted]
    *folders, file = name.split("/")
    for folder in folders:
        patterns = _below(patterns, folder, is_folder=True)
    return not all(_below(patterns, file, is_folder=False))


def _picked(names: list[str], pattern: str) -> list[str]:
    picked = [name for name in names if _matches(name, Path(pattern).parts)]
    if names and not picked:
        raise InputError(f'no file matches "{pattern}".{choices(pattern, names, "files")}')
    return picked


def _check_inside(path: Path, within: Path | None, name: str) -> Path:
    real = Path(os.path.realpath(path))
    if within and not real.is_relative_to(within):
        raise InputError("it leads outside the folder that this input may read.", name)
    return real


def _described(path: Path, name: str, within: Path | None) -> StoredFile:
    real = _check_inside(path, within, name)
    try:
        status = real.stat()
    except FileNotFoundError:
        if path.is_symlink():
            raise
        raise Changed(StoredFile(real, name, 0, Stamp(0, 0, 0, 0))) from None
    name = os.fsencode(name).decode(errors="replace")
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is a pipe or a device. Save its data as a file first.", name)
    return StoredFile(real, name, status.st_size, Stamp.of(status))


def _nothing_at(path: Path, within: Path | None, out: Path | None) -> str:
    # Users of a confined folder have no need to learn where the server keeps it.
    where = path.name if within else str(path)
    own = " The run's own folder is never read." if out and out.exists() else ""
    if path.is_dir():
        return f"the folder {where} has no files. Hidden ones, such as _SUCCESS, are skipped.{own}"
    if _WILDCARD.search(str(path)):
        return f"no file matches {where}.{own}"
    near = [] if within else glob.glob("*", root_dir=path.parent)  # noqa: PTH207
    return f"there is no file {where}.{nearest(path.name, near)}"
