"""The columns of Parquet files, united by name."""

from collections.abc import Sequence
from dataclasses import replace

from engine.inputs import limits
from engine.inputs.detect.inferred import Inferred
from engine.inputs.detect.types import declared_types
from engine.inputs.errors import Ambiguity
from engine.inputs.source import NULL_TYPE, UNREADABLE, Column, InputFile, Layout, distinct_names
from engine.inputs.spec import InputSpec
from engine.sql.types import common_type
from engine.storage.errors import Place
from engine.storage.files import in_turn


def infer(files: Sequence[InputFile], spec: InputSpec) -> Inferred:
    # Importing Arrow would slow the opening of every other format.
    from engine.inputs.formats.parquet import field_types, open_file, written_types

    found = Inferred()
    names: dict[str, str] = {}
    types: dict[str, str] = {}
    written: dict[str, str] = {}
    schema, layout = None, Layout()
    for file in in_turn(files):
        if not file.size:
            found.files.append(file)
            continue
        with open_file(file) as parquet:
            metadata, previous, schema = parquet.metadata, (schema, written), parquet.schema_arrow
            written = written_types(parquet)
        if (schema, written) != previous:
            limits.check_columns(len(schema), file.name)
            own = tuple(names.setdefault(n.lower(), n) for n in distinct_names(schema.names))
            layout = Layout(names=own, types=field_types(schema, written))
            for name, type_, field in zip(layout.names, layout.types, schema, strict=True):
                if type_ == UNREADABLE:
                    type_ = NULL_TYPE
                    finding = (
                        f"the column {name} has the type {field.type}, which can't be read. "
                        "Leave it out with a select step, or write it as another type."
                    )
                    found.ambiguities.append(Ambiguity(Place(file.name, None), finding, (), name))
                types[name] = _holding_both(types.get(name, NULL_TYPE), type_)
        groups = tuple(
            metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)
        )
        found.files.append(replace(file, layout=replace(layout, groups=groups)))
    declared = declared_types(spec, types)
    found.columns = [
        Column(
            name, declared.get(name, "VARCHAR" if type_ == NULL_TYPE else type_), name in declared
        )
        for name, type_ in types.items()
    ]
    return found


def _holding_both(first: str, second: str) -> str:
    if NULL_TYPE in (first, second):
        return second if first == NULL_TYPE else first
    return common_type(first, second) or "VARCHAR"
