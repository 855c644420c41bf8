"""The types of settings, each with the widget that the designer shows for it."""

import contextlib
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from engine import limits
from engine.errors import Invalid, shorten
from engine.sql.compiler import Compiler


def setting(
    widget: str,
    description: str,
    default: Any = ...,
    enum: list[str] | None = None,
    when: dict[str, str] | None = None,
    **options: Any,
) -> Any:
    """With `when`, the designer offers the setting only while others have those values."""
    extra: dict[str, Any] = {"x-widget": widget} | ({"enum": enum} if enum else {})
    extra |= {"x-when": when} if when else {}
    return Field(default, description=description, json_schema_extra=extra, **options)


def _as_sql(value: object) -> object:
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return "NULL" if value is None else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _number(value: object) -> object:
    if type(value) is int or (isinstance(value, str) and re.fullmatch(r"\$\w+", value)):
        return value
    raise ValueError("give a whole number, or a parameter such as $n.")


def percentage(text: object) -> str | None:
    """The number in a share such as 0.5%."""
    found = re.fullmatch(r"(\d{1,3}(?:\.\d{1,12})?) ?%", str(text))
    return found[1] if found and float(found[1]) <= 100 else None


def _number_or_share(value: object) -> object:
    with contextlib.suppress(ValueError):
        return value if percentage(value) else _number(value)
    raise ValueError("give a whole number of rows, or a share such as 1%.")


def check_name(text: str) -> str:
    if not re.fullmatch(r"[^\W\d_]\w*", text):
        raise ValueError(
            f'"{shorten(text, 40)}" can\'t be a name. '
            "Start with a letter, and use only letters, digits and _."
        )
    if len(text.encode()) > limits.NAME_LENGTH:
        raise ValueError(f"a name can take at most {limits.NAME_LENGTH} bytes. Shorten it.")
    return text


#: YAML reads `1` and `true` as values, which are SQL too.
Sql = Annotated[str, BeforeValidator(_as_sql)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Name = Annotated[str, AfterValidator(check_name)]
Number = Annotated[int | str, PlainValidator(_number, json_schema_input_type=int | str)]
NumberOrShare = Annotated[
    int | str, PlainValidator(_number_or_share, json_schema_input_type=int | str)
]


class Group(BaseModel):
    """Settings that are written under one key."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _as_selection(value: object) -> object:
    listed = _as_list(value)
    if not isinstance(listed, list):
        return listed
    if not all(isinstance(column, str) for column in listed):
        raise ValueError("give a list of columns, or a mapping of names to expressions.")
    if len(set(listed)) < len(listed):
        raise ValueError("a column is listed twice. Remove one.")
    return {column: column for column in listed}


#: A list stands for a mapping of each name to itself.
Selection = Annotated[dict[str, Sql], BeforeValidator(_as_selection)]


def whole_number(value: int | str, compiler: Compiler, least: int, most: int = 2**62) -> int:
    number = compiler.parameter(value[1:]) if isinstance(value, str) else value
    if type(number) is not int:
        raise Invalid(f"{value} is {number!r}, and this takes a whole number.")
    if number < least:
        raise Invalid(f"{number} is too small. Give {least} or more.")
    if number > most:
        raise Invalid(f"{number} is over the limit of {most:,}.")
    return number
