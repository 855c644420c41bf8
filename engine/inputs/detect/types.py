"""Choosing each column's type and spelling from the first rows."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from engine.errors import choices
from engine.inputs.errors import shown
from engine.inputs.source import Column
from engine.inputs.spec import InputSpec
from engine.inputs.values import spelling
from engine.sql.types import Schema, is_numeric, lookup, parse_type
from engine.storage.errors import InputError, Place

#: A column's distinct texts, each with the file and line where it first appears.
Texts = dict[str, tuple[str, int]]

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
    warnings: list[str] = field(default_factory=list)

    def values(self, texts: Texts) -> Texts:
        nulls = spelling.NULLS if self.spec.nulls is None else self.spec.nulls
        return {text: place for text, place in texts.items() if text not in nulls}

    def decimal(self, columns: Iterable[Texts], separator: bytes) -> str | None:
        """The decimal mark that more columns show; None where none does."""
        if self.spec.decimal:
            return self.spec.decimal
        votes = {".": 0, ",": 0}
        doubtful: Texts = {}
        example: Texts = {}
        for texts in map(self.values, columns):
            marked = [text for text in texts if "," in text or "." in text]
            if sum(map(spelling.is_number, texts)) * 2 <= len(texts):
                continue
            readings = {t: [m for m in ".," if spelling.fits(t, "DOUBLE", m)] for t in marked}
            shown_marks = {marks[0] for marks in readings.values() if len(marks) == 1}
            if len(shown_marks) == 1 and not _are_codes(texts):
                votes[shown_marks.pop()] += 1
                example |= {text: texts[text] for text in marked if readings[text] == [","]}
            doubtful |= {text: texts[text] for text in marked if len(readings[text]) == 2}
        if votes[","] > votes["."]:
            if separator == b",":
                self.warn(example, "is read as a number with a decimal comma.", 'decimal: ","')
            return ","
        commas = {text: place for text, place in doubtful.items() if "," in text}
        if not votes["."] and not (commas and separator == b","):
            self._warn_unsettled(commas, doubtful, separator)
            return None
        if commas and (separator == b";" or not votes["."]):
            self.warn(commas, "is read as a number with a thousands comma.", 'decimal: "."')
        return "."

    def _warn_unsettled(self, commas: Texts, doubtful: Texts, separator: bytes) -> None:
        if commas:
            self.warn(
                commas,
                "may have a decimal comma or a thousands comma, so its column stays text.",
                'decimal: "," or decimal: "."',
            )
        elif doubtful and separator == b";":
            self.warn(
                doubtful,
                "is read with a decimal point, but the point may group thousands.",
                'decimal: "." or decimal: ","',
            )

    def column(
        self, name: str, groups: list[tuple[Texts, str | None]], type_: str | None
    ) -> Column:
        """A column, from its texts in each group of files that share a decimal mark."""
        groups = [(self.values(texts), decimal) for texts, decimal in groups]
        texts = {text: place for group, _ in groups for text, place in group.items()}
        if type_:
            dated = type_.startswith(("DATE", "TIMESTAMP"))
            return Column(name, type_, True, self._declared_format(texts) if dated else None)
        given = self.spec.date_format
        if not texts:
            return Column(name, "VARCHAR")
        if given and (found := _dated(texts, given)) != "VARCHAR":
            return Column(name, found, date_format=given)
        for found in spelling.WIDER:
            if all(spelling.fits(t, found, decimal) for group, decimal in groups for t in group):
                if found == "DOUBLE":
                    self._warn_of_versions(name, texts)
                return Column(name, "VARCHAR" if is_numeric(found) and _are_codes(texts) else found)
        formats = [f for f in _formats_for(texts) if _dated(texts, f) != "VARCHAR"]
        if not formats:
            self._explain_text(name, texts, groups[0][1])
        elif format_ := self._settled(formats):
            if given:
                self.warn(texts, f"doesn't fit date_format, and is read as {format_}.", "types")
            elif "%y" in format_:
                self.warn(texts, f"is read as {format_}.", f'date_format: "{format_}"')
            return Column(name, _dated(texts, format_), date_format=format_)
        else:
            text, place = next(iter(texts.items()))
            self.warnings.append(
                f"{Place(*place)}: {_doubt(text, formats, f', so {name} stays text')}"
            )
        return Column(name, "VARCHAR")

    def _warn_of_versions(self, name: str, texts: Texts) -> None:
        for text, place in texts.items():
            if text[:-1] in texts and re.fullmatch(r"\d+\.[1-9]0", text):
                finding = f"and {shown(text[:-1])} are read as the same number."
                self.warn({text: place}, finding, f"the type of {name} in types")
                return

    def _declared_format(self, texts: Texts) -> str | None:
        if self.spec.date_format:
            return self.spec.date_format
        spelled = [text for text in texts if not spelling.fits(text, "TIMESTAMP")][:200]
        counts = {
            format_: sum(spelling.fits(text, "TIMESTAMP", None, format_) for text in spelled)
            for format_ in (*_formats_for(spelled), "%Y%m%d")
        }
        best = [f for f, count in counts.items() if 0 < count == max(counts.values())]
        if best and not (format_ := self._settled(best)):
            raise InputError(_doubt(spelled[0], best, ""), *texts[spelled[0]])
        return format_ if best else None

    def _settled(self, formats: list[str]) -> str | None:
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
        return next((format_ for format_ in formats if {format_[:2]} == firsts), None)

    def _explain_text(self, name: str, texts: Texts, decimal: str | None) -> None:
        """Say why a column that looks like numbers or dates is text, unless it is one of codes."""
        if any(re.fullmatch(r"0\d+|\+\d{5,}|\d{16,}", text) for text in texts):
            return
        first = list(texts)[:200]
        formats = [None, *_formats_for(first[:3])]
        for format_ in formats:
            odd = [text for text in first if not spelling.fits(text, "TIMESTAMP", None, format_)]
            if odd and len(odd) * 2 < len(first):
                self.warn(
                    {odd[0]: texts[odd[0]]}, f"is not a date, so {name} is text.", _remedy(name)
                )
                return
        if all(map(_NEARLY_DATE.fullmatch, first)):
            finding = f"looks like a date, but can't be read as one exactly, so {name} is text."
            self.warn(texts, finding, f"date_format, or the type of {name} in types")
            return
        near = sum(bool(_NEARLY_NUMBER.fullmatch(text)) for text in first)
        odd = [text for text in texts if not spelling.fits(text, "DOUBLE", decimal)]
        doubted = decimal is None and odd and re.fullmatch(r"-?\d{1,3},\d{3}", odd[0])
        versions = all(re.fullmatch(r"\d+\.\d\d?\.\d+", text) for text in first)
        if not odd or near * 2 <= len(first) or doubted or versions or _are_codes(texts):
            return
        what, remedy = "is not a plain number", _remedy(name)
        if spelling.is_number(odd[0]):
            what = "can't be read as a number exactly"
        elif len(odd) * 2 > len(texts):
            # Amounts with a currency or a unit, which a declared number would reject as well.
            remedy = f"{name} to varchar in types, and take the number out in a derive step"
        self.warn({odd[0]: texts[odd[0]]}, f"{what}, so {name} is text.", remedy)

    def warn(self, texts: Texts, finding: str, option: str) -> None:
        text, place = next(iter(texts.items()))
        self.warnings.append(
            f"{Place(*place)}: {shown(text)} {finding} To settle it, set {option}."
        )


def _remedy(name: str) -> str:
    return f"the type of {name} in types, or list such texts in nulls"


def _doubt(text: str, formats: list[str], outcome: str) -> str:
    options = " or ".join(f'"{format_}"' for format_ in formats)
    return (
        f"{shown(text)} may have the day first or the month first{outcome}. "
        f"Set date_format to {options}."
    )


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
