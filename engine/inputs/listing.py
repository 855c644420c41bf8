"""Finding an input's files."""

import fnmatch
import glob
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from engine.errors import choices, nearest
from engine.inputs.errors import InputError
from engine.inputs.source import InputFile, Location
from engine.inputs.spec import InputSpec

_PARAMETER = re.compile(r"\$\{(\w+)\}")
_WILDCARD = re.compile(r"[*?\[]")
#: The last marks the lock file of a workbook that is open in Excel.
_HIDDEN = (".", "_", "~$")


def list_files(
    spec: InputSpec, location: Location | None, params: Mapping[str, object], base: Path
) -> tuple[InputFile, ...]:
    """The files, in order of their names."""
    if location:
        path, pattern = Path(location.path), Path(location.path)
    elif spec.path:
        path = base / Path(_filled(spec.path, params, escaped=False)).expanduser()
        pattern = Path(glob.escape(str(base)), Path(_filled(spec.path, params)).expanduser())
    else:
        raise InputError("it has no path. Add one, or give it with --input NAME=PATH.")
    within = location.within.resolve() if location and location.within else None
    try:
        folder, wanted = _divide(path, pattern)
        _check_inside(folder.joinpath(*wanted[:1]) if path.is_file() else folder, within, path.name)
        names = [path.name] if path.is_file() else sorted(_walk(folder, wanted, within))
        if spec.files:
            names = _picked(names, _filled(spec.files, params))
        files = tuple(_described(folder / name, name, within) for name in names)
    except OSError as error:
        name = Path(error.filename or path).name
        raise InputError(f"it can't be read: {error.strerror}.", name) from None
    except ValueError:
        raise InputError("the path holds a character that no file's name can.") from None
    if not files:
        raise InputError(_nothing_at(path, within))
    return files


def _filled(text: str, params: Mapping[str, object], escaped: bool = True) -> str:
    def value(match: re.Match[str]) -> str:
        found = next((v for name, v in params.items() if name.lower() == match[1].lower()), None)
        if found is None:
            hint = choices(match[1], params, "parameters")
            raise InputError(f"there is no parameter {match[1]}.{hint}")
        spelled = str(found).lower() if isinstance(found, bool) else str(found)
        return glob.escape(spelled) if escaped else spelled

    return _PARAMETER.sub(value, text)


def _divide(path: Path, pattern: Path) -> tuple[Path, Sequence[str]]:
    """The input's folder, and the parts of the glob below it."""
    if path.is_dir():
        return path, ()
    if path.is_file():
        return path.parent, (path.name,)
    if path.exists():
        raise InputError("it is a pipe or a device. Save its data as a file first.", path.name)
    parts = pattern.parts
    wild = (n for n, part in enumerate(parts) if _WILDCARD.search(re.sub(r"\[[*?\[]\]", "", part)))
    fixed = next(wild, len(parts) - 1)
    return Path(*path.parts[:fixed]), parts[fixed:]


def _below(patterns: list[Sequence[str]], name: str) -> list[Sequence[str]]:
    """What is left of each glob below a name. An empty glob takes everything."""
    left: list[Sequence[str]] = []
    hidden = name.startswith(_HIDDEN)
    for parts in patterns:
        if not parts or parts[0] == "**":
            left += [] if hidden else [parts]
            left += _below([parts[1:]], name) if parts else []
        elif fnmatch.fnmatchcase(name, parts[0]) and (not hidden or parts[0][0] == name[0]):
            left.append(parts[1:])
    return list(dict.fromkeys(left))


def _walk(folder: Path, wanted: Sequence[str], within: Path | None) -> Iterator[str]:
    stack: list[tuple[str, list[Sequence[str]], tuple[Path, ...]]] = [("", [wanted], ())]
    while stack and folder.is_dir():
        prefix, patterns, above = stack.pop()
        real = _check_inside(folder / prefix, within, prefix)
        if real in above:
            continue
        with os.scandir(real) as entries:
            for entry in entries:
                left = _below(patterns, entry.name)
                if left and entry.is_dir():
                    stack.append((f"{prefix}{entry.name}/", left, (*above, real)))
                elif not all(left):
                    yield prefix + entry.name


def _picked(names: list[str], pattern: str) -> list[str]:
    def matches(name: str) -> bool:
        patterns: list[Sequence[str]] = [Path(pattern).parts]
        for part in name.split("/"):
            patterns = _below(patterns, part)
        return not all(patterns)

    picked = [name for name in names if matches(name)]
    if names and not picked:
        raise InputError(f'no file matches "{pattern}".{choices(pattern, names, "files")}')
    return picked


def _check_inside(path: Path, within: Path | None, name: str) -> Path:
    real = Path(os.path.realpath(path))
    if within and not real.is_relative_to(within):
        raise InputError("it leads outside the folder that this input may read.", name)
    return real


def _described(path: Path, name: str, within: Path | None) -> InputFile:
    real = _check_inside(path, within, name)
    status = real.stat()
    name = os.fsencode(name).decode(errors="replace")
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is a pipe or a device. Save its data as a file first.", name)
    return InputFile(real, name, status.st_size, status.st_mtime_ns)


def _nothing_at(path: Path, within: Path | None) -> str:
    # Users of a confined folder have no need to learn where the server keeps it.
    where = path.name if within else str(path)
    if path.is_dir():
        return f"the folder {where} has no files. Names that start with . or _ are skipped."
    if _WILDCARD.search(str(path)):
        return f"no file matches {where}."
    near = [] if within else glob.glob("*", root_dir=path.parent)  # noqa: PTH207
    return f"there is no file {where}.{nearest(path.name, near)}"
