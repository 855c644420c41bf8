"""Rows that are written in the workflow. The recipe has them, and their one file is empty."""

from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext
from engine.storage.errors import Place


def parse(context: ReadContext) -> Parsed:
    import pyarrow as pa

    rows, columns = context.recipe.rows, context.recipe.columns
    texts = {f"f{n}": pa.array(own, pa.string()) for n, own in enumerate(zip(*rows, strict=True))}
    cells = {column.name: Cell(text=f"f{n}") for n, column in enumerate(columns)}

    def find(fragment: int, records: list[int]) -> list[Found]:
        return [Found(Place("rows", n + 1), ",".join(filter(None, rows[n]))) for n in records]

    view = context.view(pa.table(texts))
    return Parsed([Batch(context.fragments, view, cells, [len(rows)], find)])
