"""Opening an input: from its declaration and its files to its columns."""

import functools
import glob
import importlib
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from engine.databases.extracts import COLUMNS, Extracts
from engine.errors import Invalid
from engine.frozen import frozen
from engine.inputs.detect import databases, literal
from engine.inputs.detect.inferred import Inferred, Recall, afresh
from engine.inputs.source import Column, InputFile, Recipe, Source
from engine.inputs.spec import PLACE_KEYS, InputSpec
from engine.inputs.values import spelling
from engine.sql.parameters import filled
from engine.sql.types import lookup, parse_type
from engine.storage.connections import ONLY_FILES, Bucket, Connections, Database, Folder
from engine.storage.errors import InputError
from engine.storage.files import StoredFile
from engine.storage.listing import Location, list_files
from engine.storage.s3 import is_s3
from engine.storage.snapshot import Watch, snapshot

_EXTENSIONS = {
    "csv": "csv", "tsv": "csv", "tab": "csv", "psv": "csv",
    "jsonl": "jsonl", "ndjson": "jsonl", "json": "json",
    "parquet": "parquet", "pq": "parquet",
    "xlsx": "xlsx", "xlsm": "xlsx", "xlsb": "xlsx", "xls": "xlsx", "ods": "xlsx",
}  # fmt: skip
_TABLE = {
    "header",
    "skip",
    "decimal",
    "date_format",
    "nulls",
    "columns",
    "types",
    "last_line",
    "extra_rows",
    "short_rows",
    "row_names",
}
_JSON = {"encoding", "date_format", "nulls", "columns", "types"}
OPTIONS_BY_FORMAT = {
    "lines": {"encoding", "skip", "record_start"},
    "bytes": {"skip"},
    "csv": _TABLE | {"separator", "quote", "escape", "encoding"},
    "xlsx": _TABLE | {"sheet", "sheet_column", "merged_cells"},
    "jsonl": _JSON,
    "json": _JSON,
    "parquet": {"types"},
}
#: Each format's module, which is imported on first use.
DETECTORS = {
    format_: f"engine.inputs.detect.{module}"
    for format_, module in {
        "lines": "lines", "bytes": "lines", "csv": "tables", "xlsx": "xlsx", "jsonl": "json",
        "json": "json", "parquet": "parquet",
    }.items()
}  # fmt: skip
_WARNINGS_ALIKE = 3

_Files = tuple[InputFile, ...]


@frozen
class Access:
    """How inputs are reached. By default only local files are, and nothing is waited for."""

    connections: Connections = ONLY_FILES
    extracts: Extracts = COLUMNS
    #: The real path of the run's folder, which no input may read.
    out: Path | None = None
    #: Set for a run, which waits for files that are being rotated.
    watch: Watch | None = None
    #: Is given the input's tag.
    recall_for: Callable[[str | None], Recall] = lambda tag: afresh


def open_input(
    spec: InputSpec,
    location: Location | None,
    params: Mapping[str, object],
    base: Path,
    access: Access | None = None,
) -> Source:
    """A `location` with a path takes the place of whatever the input itself says."""
    access, location = access or Access(), location or Location("")
    try:
        if spec.rows and not location.path:
            return literal.source(spec)
        if spec.is_in_a_database and not location.path:
            return _open_table(spec, location, params, access)
        return _open_files(spec, location, params, base, access)
    except Invalid as error:
        raise InputError(error.message) from None


def _open_table(
    spec: InputSpec, location: Location, params: Mapping[str, object], access: Access
) -> Source:
    database = location.remote or access.connections.database(str(spec.connection))
    assert isinstance(database, Database)
    extract = access.extracts.of(wanted := databases.wanted(spec, database, params))
    as_parquet, file = databases.as_parquet(spec, extract)
    source = _open(_settings(as_parquet), (file,))
    options: dict[str, object] = {"connection": database.name, "table": wanted.table}
    return replace(source, options=options, warnings=extract.notes, wanted=wanted)


def _open_files(
    spec: InputSpec, location: Location, params: Mapping[str, object], base: Path, access: Access
) -> Source:
    location, pattern = _located(spec, location, params, base, access.connections)
    only = spec.files and filled(spec.files, params, glob.escape)
    unzip = spec.format not in ("bytes", "xlsx")
    listing = functools.partial(list_files, location, only, access.out, pattern, unzip)
    listed = snapshot(listing, lambda files: spec.format or _format_of(files, spec), access.watch)
    if spec.sheet:
        sheets = [spec.sheet] if isinstance(spec.sheet, str) else spec.sheet
        spec = spec.model_copy(update={"sheet": [filled(sheet, params) for sheet in sheets]})
    files = tuple(InputFile(**vars(file)) for file in listed)
    settings, recall = _settings(spec), access.recall_for(location.tag)
    if (spec.format or _format_of(files, spec)) == "xlsx":  # only these are read whole to be opened
        return recall(functools.partial(_open, settings, files), settings, files)
    return _open(settings, files, recall)


def _located(
    spec: InputSpec, given: Location, params: Mapping[str, object], base: Path, known: Connections
) -> tuple[Location, str | None]:
    """Where the files are, and that as a glob if the two differ."""
    if given.path:
        needs_store = is_s3(given.path) and not given.remote
        return replace(
            given, remote=known.holding(given.path, None)
        ) if needs_store else given, None
    if not spec.path:
        raise InputError("it has no path. Add one, or give it with --input NAME=PATH.")
    path, pattern = filled(spec.path, params), filled(spec.path, params, glob.escape)
    remote = given.remote or known.holding(path, spec.connection)
    if isinstance(remote, Bucket):
        return replace(given, path=path, remote=remote), pattern
    if isinstance(remote, Folder):
        located = replace(given, path=remote.address(path), within=remote.root)
        return located, str(Path(glob.escape(str(remote.root)), pattern))
    located = Location(str(base / Path(path).expanduser()))
    return located, str(Path(glob.escape(str(base)), Path(pattern).expanduser()))


def _settings(spec: InputSpec) -> str:
    """How the files are read, without where they are."""
    return spec.model_dump_json(exclude=set(PLACE_KEYS))


def open_listed(settings: str, files: _Files) -> Source:
    """An input from the two halves of a `Source.origin`."""
    return _open(settings, files)


def reopened(source: Source, file: InputFile, tail: bytes) -> Source | None:
    """The input opened again, if a streamed file turns out to end in rows that are not data."""
    from engine.inputs.detect import non_data

    is_called_for = non_data.end_calls_for_search(tail, file.layout)
    return _open(*source.origin, thorough=True) if is_called_for else None


@functools.lru_cache(maxsize=32)
def _open(spec_json: str, files: _Files, recall: Recall = afresh, thorough: bool = False) -> Source:
    spec = InputSpec.model_validate_json(spec_json)
    format_ = spec.format or _format_of(files, spec)
    if format_ == "csv" and spec.nulls is None and all(file.is_part for file in files):
        spec = spec.model_copy(update={"nulls": []})  # an output's nan is the number
    folders = [] if format_ in ("lines", "bytes") else [_folder_values(file) for file in files]
    own = _without_types(spec, folders)
    infer = importlib.import_module(DETECTORS[format_]).infer
    found: Inferred = infer(files, own, recall, thorough) if format_ == "csv" else infer(files, own)
    _warn_of_missing_columns(found)
    if folders:
        _add_folder_columns(found, spec)
    _add_constant(found, "file_column", spec.file_column, _file_name)
    if format_ == "xlsx":
        _add_constant(found, "sheet_column", spec.sheet_column, lambda file: file.layout.sheet)
    if spec.line_column:
        _add_line_column(found, spec.line_column, format_)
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
    if nulls is None and all(file.layout.null_rows for file in found.files):
        nulls = ()  # a downloaded workbook, likewise
    renamed = tuple(found.renamed.items())
    recipe = Recipe(format_, tuple(found.columns), nulls, renamed, spec.types == "varchar")
    options = {"format": format_} | _in_common(found.options)
    # One question of a kind is enough: the setting that answers it holds for every file.
    kinds = {
        (a.column, a.only_text, *(c.key for c in a.choices)): a for a in found.ambiguities[::-1]
    }
    doubts = tuple(each for each in dict.fromkeys(found.ambiguities) if each in kinds.values())
    notes = _condensed(found.warnings)
    notes += tuple(
        f"{file.name}: its last line is still being written, and is left for a later run."
        for file in files
        if file.size < file.stamp.size and not file.outer_size
    )
    return Source(recipe, tuple(found.files), options, notes, doubts, (spec_json, files))


def _format_of(files: Sequence[StoredFile], spec: InputSpec) -> str:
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


def _file_name(file: InputFile) -> str:
    """Without the sheet, which is in the name where several of a workbook are read."""
    return file.name.removesuffix(f"[{file.layout.sheet}]")


def _without_types(spec: InputSpec, folders: list[dict[str, str | None]]) -> InputSpec:
    """The spec without the types of columns that come from folders."""
    if not isinstance(spec.types, dict):
        return spec
    names = {name.lower() for values in folders for name in values}
    types = {name: type_ for name, type_ in spec.types.items() if name.lower() not in names}
    return spec.model_copy(update={"types": types})


def _add_folder_columns(found: Inferred, spec: InputSpec) -> None:
    folders = [_folder_values(file) for file in found.files]
    declared = spec.types if isinstance(spec.types, dict) else {}
    for name in dict.fromkeys(name for values in folders for name in values):
        if lookup(name, (column.name for column in found.columns)):
            continue
        texts = {text for values in folders if (text := values.get(name)) is not None}
        if key := lookup(name, declared):
            column = Column(name, parse_type(declared[key]), declared=True)
        elif spec.types != "varchar" and _are_padded(name, texts, found.files):
            column = Column(name, "BIGINT", declared=True)
        else:
            column = Column(
                name, "VARCHAR" if spec.types == "varchar" else spelling.narrowest(texts)
            )
        found.columns.append(column)
        found.files = [
            replace(file, constants=(*file.constants, (name, values.get(name))))
            for file, values in zip(found.files, folders, strict=True)
        ]


def _are_padded(name: str, texts: set[str], files: Sequence[InputFile]) -> bool:
    """Whether folders such as month=02 have their zeros only to sort well. zip=02134 is a code."""
    if not texts or not all(re.fullmatch("[0-9]{1,3}", text) for text in texts):
        return False
    # An output pads no number, so its 02 was text.
    is_output = all(re.match(r"part-\d{5}\.", file.path.name) for file in files)
    is_time = re.search("(?i)month|day|hour|minute|week|quarter", name)
    is_even = len({len(text) for text in texts}) == 1 and min(texts).startswith("0")
    return is_even and (bool(is_time) or not is_output)


def _add_constant(
    found: Inferred, key: str, name: str | None, value: Callable[[InputFile], str | None]
) -> None:
    if name is None:
        return
    if lookup(name, (column.name for column in found.columns)):
        raise InputError(f"the files already have a column {name}. Give {key} another name.")
    found.columns.append(Column(name, "VARCHAR", declared=True))
    found.files = [replace(f, constants=(*f.constants, (name, value(f)))) for f in found.files]


def _add_line_column(found: Inferred, name: str, format_: str) -> None:
    if format_ in ("parquet", "xlsx") or any(file.layout.document for file in found.files):
        raise InputError("these files' records are not lines of text. Remove line_column.")
    if lookup(name, (column.name for column in found.columns)):
        raise InputError(f"the files already have a column {name}. Give line_column another name.")
    found.columns.append(Column(name, "BIGINT", declared=True))
    found.files = [replace(f, layout=replace(f.layout, line_column=name)) for f in found.files]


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
