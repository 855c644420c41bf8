"""Sizes as people type and read them."""

import re

from engine.errors import WorkflowError

_PREFIXES = "KMGT"


def parse_size(size: int | str, flag: str, least: int) -> int:
    """Bytes, or such as 64MB (powers of 1,000) or 64MiB (powers of 1,024)."""
    parsed = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT])(I?))?B?", str(size).strip().upper())
    if not parsed:
        raise WorkflowError(f"{flag}: {size} is not a size. Give bytes, or such as 64MB.")
    power = _PREFIXES.index(parsed[2]) + 1 if parsed[2] else 0
    value = int(float(parsed[1]) * (1024 if parsed[3] else 1000) ** power)
    if value < least:
        raise WorkflowError(f"{flag}: {size} is too small. Give {show_size(least)} or more.")
    return value


def show_size(size: int) -> str:
    power = min(len(_PREFIXES), (len(str(size)) - 1) // 3)
    return f"{size / 1000**power:.1f} {_PREFIXES[power - 1]}B" if power else f"{size} B"
