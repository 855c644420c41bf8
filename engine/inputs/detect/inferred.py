"""What schema inference finds out about an input, and the encoding of each file."""

import codecs
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from engine.inputs import streams
from engine.inputs.errors import Ambiguity, Choice, shown
from engine.inputs.source import Column, InputFile
from engine.inputs.spec import InputSpec
from engine.storage.errors import InputError, Place
from engine.storage.files import decompressed

#: How much of a file shows its encoding: more of the first few files than of the rest.
_FIRST_FILES = 8
#: What Windows and its programs save text in.
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "cp1254", "cp1257", "cp932",
    "gb18030", "cp949", "big5",
)  # fmt: skip
#: These too, but not for words that have Latin letters: chardet would take café for cafй.
_OTHER_ALPHABETS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874")
#: A reading that the library rates nearly as high as its best is put to the user.
_CLOSE = 0.65
_NOT_TEXT = {
    rb"PK\x03\x04": "it is a zip archive or a workbook. End its name in .zip, or set format: xlsx.",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY&SY|\x04\x22\x4d\x18": (
        "it is packed. End its name in .gz, .bz2, .zst, .lz4 or .xz, whichever it is."
    ),
    rb"PAR1\x15": "it is Parquet. Set format: parquet.",
    rb"\xd0\xcf\x11\xe0": "it is an Office file. If it is a workbook, set format: xlsx.",
    rb"SEQ[\x04-\x06]|Obj\x01|ORC[\x00-\x1f]": "it is Avro, ORC or a SequenceFile. Use Parquet.",
    rb"(?s).{257}ustar(?:\x00|  )": "it is a tar archive. Unpack it.",
}
#: UTF-16 and UTF-32 without a byte order mark pass for UTF-8 that is full of NUL.
_WIDE_TEXT = re.compile(rb"\x00?(?:[^\x00]\x00){4}|[^\n]*(?:\x00\n|\n\x00)")
_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_WORD = re.compile(rb"[\w\x80-\xff]+(?: [\w\x80-\xff]+)*")

T = TypeVar("T")


class Recall(Hashable, Protocol):
    """Gives what `find` would, perhaps from an earlier run.

    That must be plain data, and follow from nothing but `facts` and the files' names and bytes.
    """

    def __call__(
        self, find: Callable[[], T], facts: object, files: Sequence[InputFile] = ()
    ) -> T: ...


def afresh(find: Callable[[], T], facts: object, files: Sequence[InputFile] = ()) -> T:
    return find()


@dataclass
class Inferred:
    files: list[InputFile] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    #: What was chosen for each file, as the document's keys.
    options: list[dict[str, object]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)

    def encoding(self, file: InputFile, spec: InputSpec) -> str:
        size = 4096 if spec.encoding else 2**20 if len(self.files) < _FIRST_FILES else 2**16
        data = streams.first_block(decompressed(file, size))
        _check_is_text(data[:4096], file, guessed=not spec.encoding)
        if spec.encoding or data.isascii():
            return spec.encoding or "utf-8"
        if data.startswith(_MARKS):
            return _ranked(data[:4096])[0][0]
        # Only what is not ASCII tells one encoding from another. The last line may be cut.
        lines = data.splitlines()[: -1 if len(data) == size else None]
        telling = [line for line in lines if not line.isascii()]
        foreign = [line for line in telling if not streams.is_utf8(line)]
        if len(foreign) * 2 <= len(telling):
            return "utf-8"
        words = [w for line in foreign[:2000] for w in _WORD.findall(line) if not w.isascii()]
        words = list(dict.fromkeys(words))
        (best, rating), *others = _ranked(b" ".join([b"", *words, b""]))
        place = Place(file.name, lines.index(foreign[0]) + 1)
        for other in (name for name, own in others if own >= _CLOSE * rating):
            readings = ([w.decode(name, "replace") for name in (best, other)] for w in words)
            if texts := next((pair for pair in readings if pair[0] != pair[1]), None):
                choices = tuple(
                    Choice(f"it says {shown(text)}", "encoding", name)
                    for name, text in zip((best, other), texts, strict=True)
                )
                finding = "it is not Unicode, and more than one encoding fits it."
                self.ambiguities.append(Ambiguity(place, finding, choices, only_text=True))
                return best
        # With no example, the notes on many files condense into one.
        example = f", which gives {shown(words[0].decode(best, 'replace'))} in line {place.line:,}"
        self.warnings.append(
            f"{file.name}: it is not Unicode, and is read as {best}"
            f"{'' if self.warnings else example}. To change that, set encoding."
        )
        return best


def _ranked(data: bytes) -> list[tuple[str, float]]:
    import chardet

    words = [word for word in data.split() if not word.isascii()]
    is_latin = sum(bool(re.search(b"[A-Za-z]", word)) for word in words) * 2 > len(words)
    among = _ENCODINGS if is_latin else _ENCODINGS + _OTHER_ALPHABETS
    found = chardet.detect_all(
        data, ignore_threshold=True, include_encodings=among, compat_names=False
    )
    rated = {codecs.lookup(f["encoding"] or "utf-8").name: f["confidence"] for f in found}
    if "cp1252" in rated:  # by far the most common, and a lone ë or £ shows no language
        rated["cp1252"] = 1.3 * rated["cp1252"] + 0.003
    return sorted(rated.items(), key=lambda pair: -pair[1])


def _check_is_text(top: bytes, file: InputFile, guessed: bool) -> None:
    for start, message in _NOT_TEXT.items():
        if re.match(start, top):
            raise InputError(message, file.name)
    if guessed and not top.startswith(_MARKS) and _WIDE_TEXT.match(top):
        raise InputError(
            "it has NUL bytes at its top, as UTF-16 does. Set encoding, such as utf-16-le or "
            "utf-8, or set format: bytes.",
            file.name,
        )
