"""JSON whose records don't keep to a line each: an array, or objects one after another.

It is streamed into a line a record. Each line starts with the number of the line on which the
record starts in the file, and a tab.
"""

import codecs
import json
import re

from engine.inputs import limits, streams
from engine.inputs.formats.json.shapes import TOO_DEEP
from engine.inputs.source import InputFile
from engine.storage.errors import InputError
from engine.storage.files import BLOCK, Blocks

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
# Only the ends of values are wanted here, so numbers are not converted.
_decoder = json.JSONDecoder(parse_int=len, parse_float=len)


def blocks(file: InputFile, encoding: str, block: int = BLOCK) -> Blocks:
    text = _Text(file, streams.text_blocks(file, encoding, block))
    lines, held = [], 0
    while mark := text.peek():
        in_array = mark == "[" and text.take("[")
        while not (in_array and text.take("]")):
            lines.append(text.record())
            held += len(lines[-1])
            if held >= block:
                yield "".join(lines).encode(errors="surrogateescape"), text.stored
                lines, held = [], 0
            if not in_array:
                break
            if not text.take(",") and text.peek() != "]":
                raise text.invalid("expecting , or ]", text.position)
    yield "".join(lines).encode(errors="surrogateescape"), file.size


class _Text:
    """A window that moves over the file's text."""

    def __init__(self, file: InputFile, blocks: Blocks) -> None:
        self._file = file
        self._blocks = blocks
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._text = ""
        self._line, self._counted = 1, 0
        self.position = self.stored = 0

    def peek(self) -> str:
        """The next character that is not space; empty at the end."""
        while True:
            space = _SPACE.match(self._text, self.position)
            self.position = space.end() if space else self.position
            if self.position < len(self._text) or not self._more():
                return self._text[self.position : self.position + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self.position += found
        return found

    def record(self) -> str:
        self.peek()
        while (end := self._value_end()) is None:
            if len(self._text) - self.position > limits.LINE_BYTES:
                raise InputError(
                    f"this JSON value is larger than the limit of {limits.LINE_BYTES // 2**20} MB. "
                    "Save the records as one array, or as JSON Lines.",
                    self._file.name,
                    self._line_at(self.position),
                )
        line = self._line_at(self.position)
        value, self.position = self._text[self.position : end], end
        return "{}\t{}\n".format(line, value.replace("\n", " ").replace("\r", " "))

    def _value_end(self) -> int | None:
        """None after reading more, where the window may have cut the value short."""
        try:
            end = _decoder.raw_decode(self._text, self.position)[1]
        except RecursionError:
            line = self._line_at(self.position)
            raise InputError(f"{TOO_DEEP}. Flatten it.", self._file.name, line) from None
        except json.JSONDecodeError as error:
            at_edge = len(self._text) - error.pos < 16 or error.msg.startswith("Unterminated")
            line = self._line_at(self.position)
            limits.check_containers(self._text[self.position : error.pos], self._file.name, line)
            if at_edge and self._more():
                return None
            raise self.invalid(error.msg.lower().removesuffix(" at"), error.pos) from None
        return None if end == len(self._text) and self._more() else end

    def invalid(self, reason: str, position: int) -> InputError:
        message = f"it is not valid JSON: {reason}. Mend the file there."
        return InputError(message, self._file.name, self._line_at(position))

    def _line_at(self, position: int) -> int:
        self._line += self._text.count("\n", self._counted, position)
        self._counted = position
        return self._line

    def _more(self) -> bool:
        """Double what is left in the window, so that a long value is not parsed many times."""
        parts, wanted = [], len(self._text) - self.position
        for data, self.stored in self._blocks:  # noqa: B020
            parts.append(self._decode(data))
            wanted -= len(data)
            if wanted < 0:
                break
        if parts:
            self._line_at(self.position)
            self._text = "".join([self._text[self.position :], *parts])
            self.position = self._counted = 0
        return bool(parts)
