"""Proves that Arrow would find the same fields in some separated text as `records` does.

Arrow itself refuses a record with the wrong number of fields. What is left to prove is that each
quote opens or closes a field, and that no field has blanks to trim. The proof works on masks, with
a bit for each byte of the text, which is two to four times as fast as matching a pattern.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.inputs.source import Dialect

#: Small enough to stay in the processor's cache, here and while Arrow parses it.
_BLOCK = 2**20

Mask = NDArray[np.uint64]


class Proof(NamedTuple):
    line_ends: int
    #: More bytes than any record has; None where a quoted field has a line break.
    block: int | None


def prove(text: bytes, dialect: Dialect) -> Proof | None:
    if b"\x1a" in text:
        return None
    line_ends = start = most_bytes = 0
    line_a_record, is_open = True, False
    while start < len(text):
        block = _Block(text, start, dialect, is_open)
        if not block.is_clean():
            return None
        line_ends += block.line_ends
        line_a_record &= not block.has_quoted_break
        most_bytes = max(most_bytes, block.stop - start)
        start, is_open = block.stop, block.is_open
    return Proof(line_ends, most_bytes + 1 if line_a_record else None)


class _Block:
    """Some whole lines, the first of which starts within quotes if `is_open`."""

    def __init__(self, text: bytes, start: int, dialect: Dialect, is_open: bool) -> None:
        self._text, self._start, self._dialect, self._was_open = text, start, dialect, is_open
        self.stop = text.find(b"\n", start + _BLOCK) + 1 or len(text)
        feeds, returns = self._mask(b"\n"), self._mask(b"\r")
        self._breaks, self._quotes = feeds | returns, self._mask(dialect.quote)
        self._inside = ~_inside(self._quotes) if is_open else _inside(self._quotes)
        self.is_open = bool(self._inside[-1] >> 63)
        self.has_quoted_break = bool((self._breaks & self._inside).any())
        self.line_ends = int(np.bitwise_count(returns | feeds & ~_after(returns)).sum())

    def is_clean(self) -> bool:
        quotes, inside, outside = self._quotes, self._inside, ~self._inside
        blanks = self._mask(self._dialect.blanks)
        is_last = self.stop == len(self._text)
        if self.is_open and is_last:
            return False
        if not (blanks.any() or quotes.any() or self._was_open):
            return True
        ends = self._breaks | self._mask(self._dialect.separator)
        if is_last:
            ends[-1] |= np.uint64(1 << (self.stop - self._start) % 64)
        ends &= outside
        starts, closed = _after(ends), _after(quotes & outside)
        starts[0] |= np.uint64(not self._was_open)
        errors = quotes & inside & ~(starts | closed)
        errors |= closed & ~(ends | quotes)
        errors |= blanks & starts
        errors |= _after(blanks) & ends
        errors |= self._mask(self._dialect.escape) & inside
        return not errors.any()

    def _mask(self, marks: bytes) -> Mask:
        """Where these bytes are. At least one bit lies beyond the end of the block."""
        data = np.frombuffer(self._text, np.uint8)[self._start : self.stop]
        mask = np.zeros(len(data) // 64 + 1, "<u8")
        for byte in marks:
            if self._text.find(byte, self._start, self.stop) >= 0:
                bits = np.packbits(data == byte, bitorder="little")
                mask.view(np.uint8)[: len(bits)] |= bits
        return mask


def _after(mask: Mask) -> Mask:
    """The bytes that follow the mask's."""
    moved = mask << np.uint64(1)
    moved[1:] |= mask[:-1] >> 63
    return moved


def _inside(quotes: Mask) -> Mask:
    """From each opening quote up to its closing one: the bytes with an odd count of them so far."""
    if not quotes.any():
        return quotes
    odd = quotes.copy()
    for distance in (1, 2, 4, 8, 16, 32):
        odd ^= odd << distance
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)
    return odd
