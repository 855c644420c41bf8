"""How one version of a workflow differs from the one before."""

import re
from collections import Counter

from engine import edit
from mrweb.workflows.models import Document, to_text

NAMED = 3


def summarise(before: Document, after: Document) -> str:
    found: dict[str, list[str]] = {"added": [], "changed": [], "removed": []}
    old, new = _parts(before), _parts(after)
    for part in new | old:
        if old.get(part) != new.get(part):
            verb = "added" if part not in old else "removed" if part not in new else "changed"
            found[verb].append(part)
    text = "; ".join(f"{verb} {_listed(parts)}" for verb, parts in found.items() if parts)
    return text[:1].upper() + text[1:]


def discards(before: Document, after: Document) -> bool:
    """Whether `after` lacks work of `before`. Adding, moving and retyping one word discard none."""
    old, new = (
        Counter(re.findall(r"\w+", to_text(document | {"layout": None})))
        for document in (before, after)
    )
    return len(old - new) > 1 or (old - new).total() > (new - old).total()


def _parts(document: Document) -> dict[str, str]:
    parts = {
        f"the {key}": to_text(document.get(key))
        for key in ("name", "description", "include", "bad_records", "layout")
    }
    for key, noun in (
        ("jobs", "job"),
        ("inputs", "input"),
        ("params", "parameter"),
        ("chains", "chain"),
    ):
        group = edit.section(document, key)
        parts |= {f"{noun} {name}": to_text(value) for name, value in group.items()}
    return parts


def _listed(parts: list[str]) -> str:
    more = len(parts) - NAMED
    return ", ".join(parts[:NAMED]) + (f" and {more} more" if more > 0 else "")
