"""Sizes as people type and read them."""

import re

from engine.errors import WorkflowError

_PREFIXES = "KMGT"


def parse_size(size: int | str, flag: str, least: int) -> int:
    """Bytes, or such as 64MB (powers of 1,000) or 64MiB (powers of 1,024)."""
    from pydantic import ByteSize, TypeAdapter  # slow to load, and few runs give a size

    # ByteSize ignores what follows a size, and so would read 1,000 as 1.
    whole = re.fullmatch(r"\d*\.?\d+ *[A-Za-z]*", str(size).strip())
    try:
        value = int(TypeAdapter(ByteSize).validate_python(whole and whole[0]))
    except ValueError:
        raise WorkflowError(f"{flag}: {size} is not a size. Give bytes, or such as 64MB.") from None
    if value < least:
        raise WorkflowError(f"{flag}: {size} is too small. Give {show_size(least)} or more.")
    return value


def show_size(size: int) -> str:
    power = min(len(_PREFIXES), (len(str(size)) - 1) // 3)
    return f"{size / 1000**power:.1f} {_PREFIXES[power - 1]}B" if power else f"{size} B"
