"""Choosing each column's type and spelling from the first rows."""

import contextlib
import datetime
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from engine.errors import choices
from engine.inputs.detect.inferred import Inferred
from engine.inputs.errors import Ambiguity, Choice, shown, two_way_number
from engine.inputs.source import Column
from engine.inputs.spec import InputSpec
from engine.inputs.values import spelling
from engine.sql.types import Schema, is_numeric, lookup, parse_type
from engine.storage.errors import InputError, Place

#: A column's distinct texts, each with the file and line where it first appears.
Texts = dict[str, tuple[str, int]]

_DECLARE = "For numbers, declare it in types."
_REMEDY = "If it means no value, list it in nulls."
_DAY_AND_MONTH = re.compile(rb"(?<![\d/.-])(\d\d?)([/-])(\d\d?)\2\d\d(?:\d\d)?(?![\d/])")
_NEARLY_NUMBER = re.compile(r"[-(]?[^\w\s]?\s?\d[\d.,\s]*(?:[^\w\s]|\s[^\d\s]{1,4})?")
_NEARLY_DATE = re.compile(
    r"(?:[A-Z][a-z]{2},? )?(?:\d\d?|\d{4})[-/. ](?:\d\d?|[^\W\d]{3,9}\.?)[-/. ]\d{1,4}"
    r"[ T,:]+\d\d?:\d\d[\d:.,]* ?[-+\w:]*|\d\d?\.?[- ][^\W\d]{3,9}\.?[- ](?:19|20)\d\d"
)


def declared_types(spec: InputSpec, names: Iterable[str]) -> Schema:
    names = list(names)
    types = dict.fromkeys(names, "VARCHAR") if spec.types == "varchar" else {}
    named = spec.types if isinstance(spec.types, dict) else {}
    for wanted, type_ in {**(spec.columns or {}), **named}.items():
        if not (name := lookup(wanted, names)):
            hint = choices(wanted, names, "columns")
            raise InputError(f"types names {wanted}, which is not a column.{hint}")
        types[name] = parse_type(type_)
    return types


@dataclass
class Guesser:
    spec: InputSpec
    #: More of the input's text, to settle whether the day or the month comes first.
    elsewhere: Callable[[], Iterable[bytes]]
    found: Inferred
    #: The provisional decimal mark of each column whose marks can be read two ways.
    _provisional: dict[str, str] = field(default_factory=dict)

    def values(self, texts: Texts) -> Texts:
        nulls = spelling.NULLS if self.spec.nulls is None else self.spec.nulls
        return {text: place for text, place in texts.items() if text not in nulls}

    def decimal(self, columns: Mapping[str, Texts], separator: bytes | None) -> str | None:
        """The decimal mark that more columns show; None where none does.

        A workbook has no separator, and its points are those of stored numbers.
        """
        if self.spec.decimal:
            return self.spec.decimal
        votes = {".": 0, ",": 0}
        two_way: dict[str, Texts] = {}
        for name, texts in columns.items():
            texts = self.values(texts)
            if _unit_of(texts):
                texts = {spelling.divided(text)[0]: place for text, place in texts.items()}
            marked = [text for text in texts if "," in text or "." in text]
            if not marked or sum(map(spelling.is_number, texts)) * 2 <= len(texts):
                continue
            readings = {t: [m for m in ".," if spelling.fits(t, "DOUBLE", m)] for t in marked}
            marks = {marks[0] for marks in readings.values() if len(marks) == 1}
            if len(marks) == 1 and not _are_codes(texts):
                votes[marks.pop()] += 1
            elif not marks and any(readings.values()) and not _are_codes(texts):
                two_way[name] = texts
        if votes["."] or votes[","]:
            return "," if votes[","] > votes["."] else "."
        for name, texts in two_way.items():
            if text := _in_doubt(texts, separator):
                self._provisional[name] = "," if "," in text and separator != b"," else "."
                self.found.ambiguities.append(two_way_number(text, Place(*texts[text]), name))
            elif commas := {text: place for text, place in texts.items() if "," in text}:
                self.note(commas, "has a thousands comma. If it is a fraction, set decimal.")
        # Where commas separate the fields, a comma in a number groups thousands.
        return "." if separator == b"," else None

    def column(
        self,
        name: str,
        groups: list[tuple[Texts, str | None]],
        type_: str | None,
        among: Collection[str] = tuple(spelling.WIDER),
    ) -> Column:
        """A column, from its texts in each group of files that share a decimal mark."""
        own = self._provisional.get(name)
        groups = [(self.values(texts), own or decimal) for texts, decimal in groups]
        texts = {text: place for group, _ in groups for text, place in group.items()}
        if type_:
            dated = type_.startswith(("DATE", "TIMESTAMP"))
            format_ = self._declared_format(name, texts) if dated else None
            return Column(name, type_, True, format_, decimal=own)
        given = self.spec.date_format
        if not texts:
            return Column(name, "VARCHAR", open_shape="null")
        if given and (found := _dated(texts, given)) != "VARCHAR":
            return Column(name, found, date_format=given)
        unit = _unit_of(texts)
        for found in among:
            if all(spelling.fits(t, found, mark, None, unit) for g, mark in groups for t in g):
                if is_numeric(found) and _are_codes(texts):
                    return Column(name, "VARCHAR")
                if found == "DOUBLE":
                    self._doubt_versions(name, texts)
                return Column(name, found, unit=unit if is_numeric(found) else None, decimal=own)
        formats = [f for f in _formats_for(texts) if _dated(texts, f) != "VARCHAR"]
        if "DOUBLE" not in among and all(map(spelling.is_number, texts)):
            self.note(texts, f"is in a text cell, so {name} is text. {_DECLARE}")
            return Column(name, "VARCHAR")
        if not formats:
            self._explain_text(name, texts, groups[0][1], unit)
            return Column(name, "VARCHAR")
        format_ = self._settled(name, texts, formats)
        if given:
            self.note(texts, f"doesn't fit date_format, and is read as {format_}.")
        elif "%y" in format_ and len(formats) == 1:
            self.note(texts, f"is read as {format_}. To change that, set date_format.")
        return Column(name, _dated(texts, format_), date_format=format_)

    def _doubt_versions(self, name: str, texts: Texts) -> None:
        pairs = [t for t in texts if t[:-1] in texts and re.fullmatch(r"\d+\.[1-9]0", t)]
        if pairs and all(re.fullmatch(r"\d+(?:\.\d{1,3})?", text) for text in texts):
            finding = f"{shown(pairs[0])} and {shown(pairs[0][:-1])} in {name} may be one number."
            choices = (
                Choice("they differ, as versions do", "types", "varchar", name),
                Choice("they are the same number", "types", "double", name),
            )
            place = Place(*texts[pairs[0]])
            self.found.ambiguities.append(Ambiguity(place, finding, choices, name, True))

    def _declared_format(self, name: str, texts: Texts) -> str | None:
        if self.spec.date_format:
            return self.spec.date_format
        spelled = [text for text in texts if not spelling.fits(text, "TIMESTAMP")][:200]
        counts = {
            format_: sum(spelling.fits(text, "TIMESTAMP", None, format_) for text in spelled)
            for format_ in (*_formats_for(spelled), "%Y%m%d")
        }
        best = [f for f, count in counts.items() if 0 < count == max(counts.values())]
        return self._settled(name, {t: texts[t] for t in spelled}, best) if best else None

    def _settled(self, name: str, texts: Texts, formats: list[str]) -> str:
        """The format that other dates bear out, or else the first, with an ambiguity."""
        if not {"%d", "%m"} <= {format_[:2] for format_ in formats}:
            return formats[0]
        firsts = set()
        for window in self.elsewhere():
            # The ends of a window may hold half a date.
            for first, _, second in set(_DAY_AND_MONTH.findall(window[window.find(b"\n") + 1 :])):
                if int(second) <= 12 < int(first) <= 31:
                    firsts.add("%d")
                elif int(first) <= 12 < int(second) <= 31:
                    firsts.add("%m")
        if settled := next((format_ for format_ in formats if {format_[:2]} == firsts), None):
            return settled
        days = {text: [_day(text, format_) for format_ in formats] for text in texts}
        text = next((text for text in texts if len(set(days[text])) > 1), next(iter(texts)))
        choices = tuple(
            Choice(f"it is {day}", "date_format", format_)
            for day, format_ in zip(days[text], formats, strict=True)
        )
        finding = f"{shown(text)} in {name} may have the day first or the month first."
        self.found.ambiguities.append(Ambiguity(Place(*texts[text]), finding, choices, name))
        return formats[0]

    def _explain_text(self, name: str, texts: Texts, decimal: str | None, unit: str | None) -> None:
        """Say why a column that looks like numbers or dates is text, unless it is one of codes."""
        if any(re.fullmatch(r"0\d+|\+\d{5,}|\d{16,}", text) for text in texts):
            return
        first = list(texts)[:200]
        formats = [None, *_formats_for(first[:3])]
        for format_ in formats:
            odd = [text for text in first if not spelling.fits(text, "TIMESTAMP", None, format_)]
            if odd and len(odd) * 2 < len(first):
                self.note({odd[0]: texts[odd[0]]}, f"is not a date, so {name} is text. {_REMEDY}")
                return
        if all(map(_NEARLY_DATE.fullmatch, first)):
            finding = f"looks like a date, but can't be read as one exactly, so {name} is text."
            self.note(texts, f"{finding} For dates, set date_format.")
            return
        if sum(bool(_NEARLY_NUMBER.fullmatch(text)) for text in first) * 2 <= len(first):
            return
        odd = [text for text in texts if not spelling.fits(text, "DOUBLE", decimal, None, unit)]
        versions = all(re.fullmatch(r"\d+\.\d\d?\.\d+", text) for text in first)
        if not odd or versions or _are_codes(texts):
            return
        what, remedy = "is not a plain number", _REMEDY
        if spelling.divided(odd[0])[1]:
            what, remedy = "has a unit that others lack", "Take the number out in a derive step."
        elif spelling.is_number(odd[0]):
            what, remedy = "can't be read as a number exactly", _DECLARE
        elif len(odd) * 2 > len(texts):
            remedy = "Take the number out in a derive step."
        self.note({odd[0]: texts[odd[0]]}, f"{what}, so {name} is text. {remedy}")

    def note(self, texts: Texts, finding: str) -> None:
        text, place = next(iter(texts.items()))
        self.found.warnings.append(f"{Place(*place)}: {shown(text)} {finding}")


def _unit_of(texts: Texts) -> str | None:
    """The currency or percent sign among a column's first texts."""
    return next(filter(None, (spelling.divided(t)[1] for t in itertools.islice(texts, 20))), None)


def _in_doubt(texts: Texts, separator: bytes | None) -> str | None:
    """Of numbers whose marks all have three digits after them: one that nothing settles."""
    marked = [text for text in texts if re.fullmatch(spelling.TWO_WAYS, text)]
    commas = [text for text in marked if "," in text]
    if commas and (separator != b"," or len(commas) < len(marked)):
        return commas[0]
    # Beside 1234, the point of 1.234 groups no thousands.
    whole = [text.lstrip("-") for text in texts if text.lstrip("-").isdigit()]
    if commas or not marked or separator is None or any(len(text) > 3 for text in whole):
        return None
    # Whoever writes 2.500 for two and a half writes 900.000 too.
    is_uneven = bool(whole) and (separator != b"," or any(text[-1] == "0" for text in marked))
    return marked[0] if separator == b";" or is_uneven else None


def _day(text: str, format_: str) -> str:
    for timed in spelling.with_times(format_):
        with contextlib.suppress(ValueError):
            day = datetime.datetime.strptime(text, timed)
            return f"{day.day} {day:%B %Y}"
    return text


def _dated(texts: Iterable[str], date_format: str) -> str:
    return spelling.narrowest(list(texts), None, date_format, ("DATE", "TIMESTAMP"))


def _formats_for(texts: Collection[str]) -> tuple[str, ...]:
    """The formats worth trying, which for most text is none."""
    shape = r"(?:\d{1,4}|[A-Za-z]{3,9})[-/. ](?:\d\d?|[A-Za-z]{3,9}),?[-/. ]\d"
    if not any(re.match(shape, text) for text in texts):
        return ()
    padded = all(re.match(r"\d{2,4}\.\d\d\.\d\d(?![.\d])", text) for text in texts)
    return spelling.DATE_FORMATS + spelling.PADDED_DATE_FORMATS * padded


def _are_codes(texts: Iterable[str]) -> bool:
    """Phone numbers and addresses, whose groups of three digits only look like thousands."""
    return all(re.fullmatch(r"\d{3}(?: \d{3}){2,}|\d{1,3}(?:\.\d{1,3}){3}", text) for text in texts)
