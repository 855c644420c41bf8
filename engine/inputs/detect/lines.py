"""`lines` and `bytes` have one column, so only the encoding is detected."""

from collections.abc import Sequence
from dataclasses import replace

from engine.inputs import streams
from engine.inputs.detect.inferred import Inferred
from engine.inputs.source import Column, InputFile, Layout
from engine.inputs.spec import InputSpec
from engine.storage.files import in_turn


def infer(files: Sequence[InputFile], spec: InputSpec) -> Inferred:
    raw = spec.format == "bytes"
    found = Inferred(columns=[Column("line", "BLOB" if raw else "VARCHAR", declared=True)])
    skip = spec.skip or 0
    for file in in_turn(files):
        encoding = "utf-8" if raw else found.encoding(file, spec)
        text, _ = streams.head(streams.text_blocks(file, encoding, 4096), file, 4096, skip)
        start = 0 if raw and not skip else streams.after_lines(text, skip)
        found.files.append(
            replace(
                file,
                layout=Layout(
                    encoding, start, skip, record_start=None if raw else spec.record_start
                ),
            )
        )
        found.options.append({} if raw else {"encoding": encoding})
    return found
