"""Opening a table or a query: its extract is a Parquet file, of which some columns are text."""

import re
from collections.abc import Mapping

from engine.databases.base import Wanted
from engine.databases.extracts import Extract
from engine.inputs.source import InputFile, distinct_names
from engine.inputs.spec import InputSpec
from engine.sql.parameters import filled
from engine.sql.types import lookup
from engine.storage.connections import Database
from engine.storage.errors import InputError
from engine.storage.files import Stamp

_SETTINGS = {"connection", "table", "query", "types", "description", "dataset"}


def wanted(spec: InputSpec, database: Database, params: Mapping[str, object]) -> Wanted:
    if others := spec.model_dump(exclude_none=True).keys() - _SETTINGS:
        raise InputError(f"{min(others)} is for files, and this input is in a database. Remove it.")
    if spec.query:
        return Wanted.of_query(database, spec.query, params)
    return Wanted(database, filled(spec.table or "", params))


def as_parquet(spec: InputSpec, extract: Extract) -> tuple[InputSpec, InputFile]:
    names = distinct_names(extract.names)
    given = spec.types if isinstance(spec.types, dict) else {}
    own = {names[n]: type_ for n, type_ in extract.types.items() if not lookup(names[n], given)}
    types = "varchar" if spec.types == "varchar" else own | given
    status = extract.path.stat()
    # Without its schema, so that no dot makes the name look like that of a packed file.
    name = re.split("[./]", spec.table or "query")[-1]
    file = InputFile(extract.path, name, status.st_size, Stamp.of(status))
    return InputSpec(format="parquet", types=types), file
