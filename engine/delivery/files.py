"""Delivers an output's files to a folder or to a prefix in S3.

Each folder that gets files has a manifest of those that mrweb put there, and no other file is ever
replaced or deleted. A partition has its own, so a run reads only those of its partitions.

1. The new files are sent, and stay unseen. A failure up to here changes nothing.
2. The place is locked, _SUCCESS is removed, and the manifests list the old files and the new.
3. The new files appear, the rest of the old are deleted, and the manifests list only the new.
4. _SUCCESS is written.
"""

import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.delivery.targets import Target
from engine.results.folder import SUCCESS
from engine.results.reading import Output
from engine.storage.errors import InputError

MANIFEST = ".mrweb-files"
_AT_ONCE = 8


@dataclass
class _Folder:
    #: Empty, or ending in a slash.
    name: str
    new: dict[str, Path]
    layout: dict[str, Any]
    #: The size of each file that mrweb put there, and that is there still.
    old: dict[str, int] = field(default_factory=dict)

    def survey(self, target: Target) -> None:
        """A file counts as mrweb's only while it has a size that mrweb gave it."""
        present = target.sizes(self.name)
        noted = _manifest(target.read(self.name + MANIFEST)) if MANIFEST in present else {}
        ours = noted.get("files", [])
        self.old = {name: size for name, size in present.items() if [name, size] in ours}
        if strangers := sorted(self.new.keys() & present.keys() - self.old.keys()):
            raise InputError(
                f"{self.name}{strangers[0]} is there already, and mrweb didn't put it there. "
                "Move it away, or choose another path."
            )
        then, now = noted.get("layout", self.layout), self.layout
        if then != now and (then.get("partition_by") or now["partition_by"]):
            raise InputError(
                f"it holds {_worded(then)}, which {_worded(now)} would be mixed with. "
                "Empty it, or choose another path."
            )

    def note(self, target: Target, with_old: bool) -> None:
        sizes = [(name, path.stat().st_size) for name, path in self.new.items()]
        files = [*sizes, *(self.old.items() if with_old else ())]
        text = json.dumps({"layout": self.layout, "files": files})
        target.write(self.name + MANIFEST, text.encode())

    def switch(self, target: Target) -> None:
        self.note(target, with_old=True)
        for name in self.new:
            target.reveal(self.name + name)
        for name in self.old.keys() - self.new.keys():
            target.delete(self.name + name)
        if self.old:
            self.note(target, with_old=False)


def deliver(output: Output, target: Target) -> None:
    folders = _folders(output)
    files = [(folder.name + name, path) for folder in folders for name, path in folder.new.items()]
    with ThreadPoolExecutor(_AT_ONCE, "deliver") as threads:
        list(threads.map(lambda file: target.send(*file), files))
        with target.alone():
            list(threads.map(lambda folder: folder.survey(target), folders))
            target.delete(SUCCESS)
            list(threads.map(lambda folder: folder.switch(target), folders))
    target.write(SUCCESS, b"")


def _folders(output: Output) -> list[_Folder]:
    paths: dict[str, dict[str, Path]] = defaultdict(dict, {"": {}})
    if output.workbook:
        paths[""][output.workbook.name] = output.workbook
    else:
        # Without rows there are no partitions, though there is a part.
        for part in (part for part in output.parts if part.rows or not output.partition_by):
            within = "".join(f"{each}/" for each in part.path.relative_to(output.folder).parts[:-1])
            paths[within][part.path.name] = part.path
    layout = {"format": output.format, "partition_by": list(output.partition_by)}
    return [_Folder(name, new, layout) for name, new in paths.items()]


def _manifest(text: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {}


def _worded(layout: dict[str, Any]) -> str:
    columns = ", ".join(layout.get("partition_by", ()))
    return f"{layout.get('format')} files {f'by {columns}' if columns else 'without partitions'}"
