"""`-reducer aggregate`: each key is `Function:name`, and the function reduces the key's values."""

import functools
import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from decimal import Decimal

from engine.code.streaming.keys import KeySeparator
from engine.errors import nearest, shorten
from engine.frozen import frozen
from engine.ops import CodeContext, CodeError

NAME = "aggregate"
_LONG = re.compile(r"[-+]?\d+")
_DOUBLE = re.compile(r"\s*([-+]?(?:NaN|Infinity|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))[dDfF]?\s*")

Values = Iterable[str]


def _long(text: str) -> int:
    if len(text) > 100 or not _LONG.fullmatch(text) or not -(2**63) <= (n := int(text)) < 2**63:
        raise ValueError(f'"{shorten(text, 40)}" is not a whole number of 64 bits')
    return n


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _double(text: str) -> float:
    if found := _DOUBLE.fullmatch(text):
        return float(found[1])
    raise ValueError(f'"{shorten(text, 40)}" is not a number')


def _as_java_prints(number: float) -> str:
    if not math.isfinite(number):
        return str(Decimal(number))
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, _, exponent = f"{Decimal(repr(number)).normalize():e}".partition("e")
    return f"{digits if '.' in digits else f'{digits}.0'}E{int(exponent)}"


def _added(numbers: Iterable[float]) -> float:
    """One at a time, as Java does. Python's `sum` makes up for rounding."""
    return functools.reduce(operator.add, numbers, 0.0)


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-be")


def _counts(values: Values) -> Counter[str]:
    """A value may end in a tab and how often it occurred."""
    counts: Counter[str] = Counter()
    for text in values:
        value, tab, count = text.rpartition("\t")
        counts[value if tab else text] += _long(count) if tab else 1
    return counts


def _histogram(values: Values) -> str:
    """How many values differ; then the least, median, most, mean and deviation of their counts."""
    counts = sorted(_counts(values).values())
    mean = float(sum(counts)) / len(counts)
    deviation = math.sqrt(_added((n - mean) * (n - mean) for n in counts) / len(counts))
    whole = (len(counts), counts[0], counts[len(counts) // 2], counts[-1])
    return "\t".join([*map(str, whole), _as_java_prints(mean), _as_java_prints(deviation)])


_REPORTS: dict[str, Callable[[Values], object]] = {
    "DoubleValueSum": lambda values: _as_java_prints(_added(map(_double, values))),
    "LongValueMax": lambda values: max(map(_long, values)),
    "LongValueMin": lambda values: min(map(_long, values)),
    "LongValueSum": lambda values: _wrapped(sum(map(_long, values))),
    "StringValueMax": lambda values: max(values, key=_utf16),
    "StringValueMin": lambda values: min(values, key=_utf16),
    "UniqValueCount": lambda values: len(set(values)),
    "ValueHistogram": _histogram,
}
#: What a combiner passes on, where that is not the report itself.
_PARTIAL: dict[str, Callable[[Values], Values]] = {
    "UniqValueCount": dict.fromkeys,
    "ValueHistogram": lambda values: [f"{text}\t{n}" for text, n in _counts(values).items()],
}
_SPELLED = {name.lower(): name for name in _REPORTS}


@frozen
class Aggregate:
    """Stands in for a script. It gets sorted lines, whose keys end as `cut` says."""

    role: str
    cut: KeySeparator
    #: What it writes between key and value.
    joint: bytes

    def run(self, blocks: Iterator[memoryview], _: CodeContext) -> Generator[bytes, None, None]:
        joint = self.joint.decode()
        for key, pairs in itertools.groupby(self._pairs(blocks), operator.itemgetter(0)):
            function, name = _function(key)
            values = map(operator.itemgetter(1), pairs)
            try:
                if self.role == "reducer":
                    yield f"{name}{joint}{_REPORTS[function](values)}\n".encode()
                else:
                    partial = _PARTIAL.get(function)
                    for value in partial(values) if partial else [_REPORTS[function](values)]:
                        yield f"{key}{joint}{value}\n".encode()
            except ValueError as error:
                raise CodeError(f"{NAME}: under the key {shorten(key, 80)}, {error}.") from None

    def _pairs(self, blocks: Iterator[memoryview]) -> Iterator[tuple[str, str]]:
        separator, fields = self.cut.separator.decode(), self.cut.fields
        for block in blocks:
            for line in str(block, "utf-8", "replace").split("\n")[:-1]:
                *key, value = line.split(separator, fields)
                yield separator.join(key), value


def _function(key: str) -> tuple[str, str]:
    written, colon, name = key.partition(":")
    if colon and written.lower() in _SPELLED:
        return _SPELLED[written.lower()], name
    raise CodeError(
        f'{NAME}: the key "{shorten(key, 80)}" must start with a function and a colon, '
        f"as in LongValueSum:words.{nearest(written, _REPORTS)}"
    )
