"""What a connection holds, a level at a time, and whether it works."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engine.databases.base import module
from engine.databases.extracts import tables
from engine.storage.connections import Bucket, Database, Folder, Remote
from engine.storage.errors import InputError
from engine.storage.listing import is_hidden
from engine.storage.s3 import bucket_and_key

MOST_ENTRIES = 1000
#: A name, which for a folder ends in a slash, and a file's size.
_Entry = tuple[str, int | None]


def contents(remote: Remote, folder: str = "", start: str = "") -> dict[str, Any]:
    """The tables, or what is right in a folder, whose names begin with `start`.

    A table's name may have it anywhere, as its schema's comes first.
    """
    try:
        found = list(itertools.islice(_entries(remote, folder, start), MOST_ENTRIES + 1))
    except InputError as error:
        return {"error": str(error)}
    except (OSError, ValueError) as error:
        return {"error": f"It can't be listed: {getattr(error, 'strerror', None) or error}."}
    shown = sorted(found[:MOST_ENTRIES], key=lambda entry: not entry[0].endswith("/"))
    entries = [{"name": name, "bytes": size} for name, size in shown]
    return {"entries": entries, "more": len(found) > MOST_ENTRIES}


def probe(remote: Remote) -> str:
    """Why the connection doesn't work, or nothing. It changes nothing there."""
    try:
        if remote.writable:
            _try_writing(remote)
    except InputError as error:
        return str(error)
    return str(contents(remote).get("error", ""))


def _entries(remote: Remote, folder: str, start: str) -> Iterator[_Entry]:
    if isinstance(remote, Database):
        return ((name, None) for name in tables(remote) if start.lower() in name.lower())
    assert isinstance(remote, Bucket | Folder)
    address = remote.address(folder)
    found = _keys(remote, address, start) if isinstance(remote, Bucket) else _files(address, start)
    return ((name, size) for name, size in found if name and not is_hidden(name, size is None))


def _keys(remote: Bucket, address: str, start: str) -> Iterator[_Entry]:
    bucket, prefix = bucket_and_key(address.removesuffix("/") + "/")
    for each in remote.store.objects(bucket, prefix + start, deep=False):
        yield each["Key"].removeprefix(prefix), each.get("Size")


def _files(folder: str, start: str) -> Iterator[_Entry]:
    for path in sorted(each for each in Path(folder).iterdir() if each.name.startswith(start)):
        name = os.fsencode(path.name).decode(errors="replace")
        with contextlib.suppress(OSError):  # a link that leads nowhere
            yield (f"{name}/", None) if path.is_dir() else (name, path.stat().st_size)


def _try_writing(remote: Remote) -> None:
    if isinstance(remote, Database):
        module(remote, "loading")  # what may be written differs from table to table
    elif isinstance(remote, Folder) and remote.root.exists():
        if not os.access(remote.root, os.W_OK):
            raise InputError("the server may not write to its folder. Check the permissions.")
    elif isinstance(remote, Bucket):
        bucket, prefix = bucket_and_key(address := remote.write_root or remote.root)
        with remote.store.client(address) as client:  # an unfinished upload is never seen
            where = {"Bucket": bucket, "Key": f"{prefix}.mrweb-test"}
            upload = client.create_multipart_upload(**where)["UploadId"]
            client.abort_multipart_upload(**where, UploadId=upload)
