"""What schema inference finds out about an input, and the encoding of each file."""

import codecs
import re
from dataclasses import dataclass, field

from engine.inputs import streams
from engine.inputs.errors import shown
from engine.inputs.source import Column, InputFile
from engine.inputs.spec import InputSpec
from engine.storage.errors import InputError
from engine.storage.files import decompressed

#: How much of a file shows its encoding: more of the first few files than of the rest.
_FIRST_FILES = 8
UNICODE = ("utf_8", "utf_16", "utf_32")
_NOT_TEXT = {
    rb"PK\x03\x04": "it is a zip archive or a workbook. Unzip it, or set format: xlsx.",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY&SY": (
        "it is packed. End its name in .gz, .bz2, .zst or .xz, whichever it is."
    ),
    rb"PAR1\x15": "it is Parquet. Set format: parquet.",
    rb"\xd0\xcf\x11\xe0": "it is an Office file. If it is a workbook, set format: xlsx.",
}
#: UTF-16 and UTF-32 without a byte order mark pass for UTF-8 that is full of NUL.
_WIDE_TEXT = re.compile(rb"\x00?(?:[^\x00]\x00){4}|[^\n]*(?:\x00\n|\n\x00)")


@dataclass
class Inferred:
    files: list[InputFile] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    #: What was chosen for each file, as the document's keys.
    options: list[dict[str, object]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)

    def encoding(self, file: InputFile, spec: InputSpec, candidates: tuple[str, ...]) -> str:
        size = 2**20 if len(self.files) < _FIRST_FILES else 2**16
        encoding = spec.encoding or _guess_encoding(file, size, candidates)
        _check_is_text(file, encoding, guessed=not spec.encoding)
        if not spec.encoding and not encoding.startswith("utf"):
            # With no example, the warnings of many files condense into one.
            example = "" if self.warnings else _example(file, encoding, size)
            self.warnings.append(
                f"{file.name}: it is not Unicode, and is read as {encoding}{example}. "
                "Set encoding to confirm or change that."
            )
        return encoding


def _guess_encoding(file: InputFile, size: int, candidates: tuple[str, ...]) -> str:
    """The first of the candidates that the file's start could be in."""
    from charset_normalizer import from_bytes

    data = streams.first_block(decompressed(file, size))
    if len(data) == size:
        # Half a character at the end would rule out the right encoding.
        data = data[: next((n for n in range(size, 0, -4) if data[n - 2 : n].isascii()), size)]
    matches = from_bytes(
        data, cp_isolation=list(candidates), threshold=100.0, preemptive_behaviour=False
    )
    possible = {name for match in matches for name in match.could_be_from_charset}
    return codecs.lookup(next((c for c in candidates if c in possible), "utf_8")).name


def _example(file: InputFile, encoding: str, size: int) -> str:
    """The first word that shows whether the encoding is right."""
    text = streams.first_block(streams.text_blocks(file, encoding, size))
    word = re.search(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]*", text)
    if not word:
        return ""
    line = streams.count_lines(text, 0, word.start()) + 1
    return f", which gives {shown(word[0].decode(errors='replace'))} in line {line:,}"


def _check_is_text(file: InputFile, encoding: str, guessed: bool) -> None:
    top = streams.first_block(decompressed(file, 4096))
    for start, message in _NOT_TEXT.items():
        if re.match(start, top):
            raise InputError(message, file.name)
    if guessed and encoding not in ("utf-16", "utf-32") and _WIDE_TEXT.match(top):
        raise InputError(
            "it has NUL bytes at its top, as UTF-16 does. Set encoding, such as utf-16-le or "
            "utf-8, or set format: bytes.",
            file.name,
        )
