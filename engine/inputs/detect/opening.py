"""Opening an input: from its declaration and its files to its columns."""

import functools
import glob
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from engine.errors import choices
from engine.inputs.detect import json, lines, parquet, tables, xlsx
from engine.inputs.detect.inferred import Inferred
from engine.inputs.source import Column, InputFile, Recipe, Source
from engine.inputs.spec import InputSpec
from engine.inputs.values import spelling
from engine.sql.types import lookup, parse_type
from engine.storage.errors import InputError
from engine.storage.listing import Location, list_files

_EXTENSIONS = {
    "csv": "csv", "tsv": "csv", "tab": "csv", "psv": "csv",
    "jsonl": "jsonl", "ndjson": "jsonl", "json": "json",
    "parquet": "parquet", "pq": "parquet",
    "xlsx": "xlsx", "xlsm": "xlsx", "xlsb": "xlsx", "xls": "xlsx", "ods": "xlsx",
}  # fmt: skip
_TABLE = {"header", "skip", "decimal", "date_format", "nulls", "columns", "types"}
_JSON = {"encoding", "date_format", "nulls", "columns", "types"}
OPTIONS_BY_FORMAT = {
    "lines": {"encoding", "skip"},
    "bytes": {"skip"},
    "csv": _TABLE | {"separator", "quote", "escape", "encoding"},
    "xlsx": _TABLE | {"sheet"},
    "jsonl": _JSON,
    "json": _JSON,
    "parquet": {"types"},
}
_DETECTORS = {
    "lines": lines, "bytes": lines, "csv": tables, "xlsx": xlsx, "jsonl": json, "json": json,
    "parquet": parquet,
}  # fmt: skip
_WARNINGS_ALIKE = 3


def open_input(
    spec: InputSpec,
    location: Location | None,
    params: Mapping[str, object],
    base: Path,
    on_size: Callable[[int], None] | None = None,
    out: Path | None = None,
) -> Source:
    """`on_size` is told the files' size before they are looked into, which takes a while."""
    pattern = None
    if not location:
        if not spec.path:
            raise InputError("it has no path. Add one, or give it with --input NAME=PATH.")
        location = Location(str(base / Path(_filled(spec.path, params, False)).expanduser()))
        pattern = Path(glob.escape(str(base)), Path(_filled(spec.path, params)).expanduser())
    listed = list_files(location, spec.files and _filled(spec.files, params), out, pattern)
    files = tuple(InputFile(**vars(file)) for file in listed)
    if on_size:
        on_size(sum(file.size for file in files))
    return _open(spec.model_dump_json(exclude={"path", "dataset", "files", "description"}), files)


def _filled(text: str, params: Mapping[str, object], escaped: bool = True) -> str:
    def value(match: re.Match[str]) -> str:
        found = next((v for name, v in params.items() if name.lower() == match[1].lower()), None)
        if found is None:
            hint = choices(match[1], params, "parameters")
            raise InputError(f"there is no parameter {match[1]}.{hint}")
        spelled = str(found).lower() if isinstance(found, bool) else str(found)
        return glob.escape(spelled) if escaped else spelled

    return re.sub(r"\$\{(\w+)\}", value, text)


@functools.lru_cache(maxsize=32)
def _open(spec_json: str, files: tuple[InputFile, ...]) -> Source:
    spec = InputSpec.model_validate_json(spec_json)
    format_ = spec.format or _format_of(files, spec)
    folders = [] if format_ in ("lines", "bytes") else [_folder_values(file) for file in files]
    found = _DETECTORS[format_].infer(files, _without_types(spec, folders))
    _warn_of_missing_columns(found)
    _add_folder_columns(found, folders, spec)
    _add_file_column(found, spec.file_column)
    if not found.columns:
        raise InputError(
            "there is no data to learn the columns from. Declare them with columns.", files[0].name
        )
    given = set(spec.model_dump(exclude_none=True)) & set().union(*OPTIONS_BY_FORMAT.values())
    found.warnings += [
        f"{key} has no effect on the format {format_}. Remove it, or set format."
        for key in sorted(given - OPTIONS_BY_FORMAT[format_])
    ]
    nulls = None if spec.nulls is None else tuple(spec.nulls)
    renamed = tuple(found.renamed.items())
    recipe = Recipe(format_, tuple(found.columns), nulls, renamed, spec.types == "varchar")
    options = {"format": format_} | _in_common(found.options)
    return Source(recipe, tuple(found.files), options, _condensed(found.warnings))


def _format_of(files: Sequence[InputFile], spec: InputSpec) -> str:
    separated = spec.separator or spec.columns or spec.header is not None
    other = "csv" if separated else "lines"
    kinds = {_EXTENSIONS.get(file.extension, other): file for file in reversed(files) if file.size}
    if len(kinds) > 1 and kinds.keys() != {"json", "jsonl"}:
        examples = " and ".join(f"{file.name} is {kind}" for kind, file in kinds.items())
        raise InputError(
            f"the files differ in format: {examples}. "
            "Pick some with a glob such as *.csv, or set format."
        )
    return min(kinds, default=_EXTENSIONS.get(files[0].extension, other))


def _folder_values(file: InputFile) -> dict[str, str | None]:
    """The values in `column=value` folders, as partitioned outputs have."""
    pairs = (re.fullmatch("([^=]+)=(.*)", folder) for folder in file.name.split("/")[:-1])
    return {
        unquote(pair[1]): None if pair[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(pair[2])
        for pair in pairs
        if pair
    }


def _without_types(spec: InputSpec, folders: list[dict[str, str | None]]) -> InputSpec:
    """The spec without the types of columns that come from folders."""
    if not isinstance(spec.types, dict):
        return spec
    names = {name.lower() for values in folders for name in values}
    types = {name: type_ for name, type_ in spec.types.items() if name.lower() not in names}
    return spec.model_copy(update={"types": types})


def _add_folder_columns(
    found: Inferred, folders: list[dict[str, str | None]], spec: InputSpec
) -> None:
    declared = spec.types if isinstance(spec.types, dict) else {}
    for name in dict.fromkeys(name for values in folders for name in values):
        if lookup(name, (column.name for column in found.columns)):
            continue
        texts = {text for values in folders if (text := values.get(name)) is not None}
        if key := lookup(name, declared):
            column = Column(name, parse_type(declared[key]), declared=True)
        else:
            column = Column(
                name, "VARCHAR" if spec.types == "varchar" else spelling.narrowest(texts)
            )
        found.columns.append(column)
        found.files = [
            replace(file, constants=(*file.constants, (name, values.get(name))))
            for file, values in zip(found.files, folders, strict=True)
        ]


def _add_file_column(found: Inferred, name: str | None) -> None:
    if name is None:
        return
    if lookup(name, (column.name for column in found.columns)):
        raise InputError(f"the files already have a column {name}. Give file_column another name.")
    found.columns.append(Column(name, "VARCHAR", declared=True))
    found.files = [replace(f, constants=(*f.constants, (name, f.name))) for f in found.files]


def _warn_of_missing_columns(found: Inferred) -> None:
    for file in found.files:
        names = file.layout.names
        if names and len(names) < len(found.columns):
            present = set(names)
            missing = [column.name for column in found.columns if column.name not in present]
            listed = ", ".join(missing[:10]) + (", …" if missing[10:] else "")
            found.warnings.append(
                f"{file.name}: it lacks {listed}, which other files have, "
                "so its rows get null there."
            )


def _in_common(options: list[dict[str, object]]) -> dict[str, object]:
    first = options[0] if options else {}
    return {key: value for key, value in first.items() if all(o.get(key) == value for o in options)}


def _condensed(warnings: list[str]) -> tuple[str, ...]:
    """The same finding in thousands of files is one warning."""
    alike = defaultdict(list)
    for warning in dict.fromkeys(warnings):
        alike[warning.partition(": ")[2] or warning].append(warning)
    condensed: list[str] = []
    for group in alike.values():
        more = f"{group[0]} The same goes for {len(group) - 1:,} more files."
        condensed += group if len(group) <= _WARNINGS_ALIKE else [more]
    return tuple(condensed)
