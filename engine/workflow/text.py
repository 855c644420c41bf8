"""Documents to and from YAML 1.2 and JSON. A document is plain data that JSON can hold."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from engine import limits
from engine.errors import WorkflowError

_TOO_DEEP = f"The workflow is nested more than {limits.DOCUMENT_DEPTH} levels deep. Flatten it."
_TOO_LARGE = (
    f"The workflow is over the limit of {limits.WORKFLOW_BYTES:,} bytes. "
    "Move data to an input, or divide the workflow."
)


class _Constructor(SafeConstructor):
    pass


# JSON has no dates, so they stay text. A parameter's spelling gives it its type.
for _tag in ("timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


class _AsTyped(_Constructor):
    """For a test's rows, where the column gives the type: 01234 and 1.10 stay as they are typed."""

    def number(self, node: Any) -> object:
        value = _Constructor.yaml_constructors[node.tag](self, node)
        return value if str(value) == node.value else node.value


for _tag in ("int", "float"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", _AsTyped.number)


class _Composer(Composer):
    aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.aliases += self.parser.check_event(AliasEvent)
        if self.aliases > limits.YAML_ALIASES:
            raise WorkflowError(
                f"The workflow has more than {limits.YAML_ALIASES:,} YAML aliases. Use fewer."
            )
        return super().compose_node(parent, index)


def read(path: Path, as_typed: bool = False) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(limits.WORKFLOW_BYTES + 1)
        if len(content) > limits.WORKFLOW_BYTES:
            raise WorkflowError(_TOO_LARGE)
        return parse(content.decode(json.detect_encoding(content)), as_typed)
    except OSError as error:
        raise WorkflowError(f"Can't read the workflow {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise WorkflowError(f"The workflow {path} is not UTF-8 text. Save it as UTF-8.") from None


def parse(text: str, as_typed: bool = False) -> dict[str, Any]:
    if len(text) > limits.WORKFLOW_BYTES:
        raise WorkflowError(_TOO_LARGE)
    text = text.removeprefix("\ufeff")
    try:
        try:
            # JSON is YAML too, but for tabs and surrogate pairs, and this is far faster.
            loaded = json.loads(text, object_pairs_hook=_without_repeats)
        except ValueError:
            loaded = _load_yaml(text, as_typed)
    except RecursionError:
        raise WorkflowError(_TOO_DEEP) from None
    if not isinstance(loaded, dict):
        raise WorkflowError("A workflow is a mapping with the keys format, inputs and jobs.")
    return normalize(loaded)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise WorkflowError(f"The key {key} is given twice. Rename or remove one.")
        mapping[key] = value
    return mapping


def _load_yaml(text: str, as_typed: bool) -> object:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.Composer = _AsTyped if as_typed else _Constructor, _Composer
    try:
        return yaml.load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        problem = str(error.problem).split(" with value ")[0]
        if "another document" in problem:
            raise WorkflowError(f"{place}a file holds one workflow. Remove the ---.") from None
        hint = (
            "Rename or remove one."
            if "duplicate key" in problem
            else "Check the indentation, and put quotes around text that holds : # [ or {."
        )
        raise WorkflowError(f"{place}this is not valid YAML: {problem}. {hint}") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise WorkflowError(f"This is not valid YAML: {str(error).splitlines()[0]}.") from None


def normalize(document: Mapping[Any, Any]) -> dict[str, Any]:
    """A copy with text keys and no shared parts, if it is within the limits."""
    values = size = 0

    def copy(value: object, depth: int) -> Any:
        nonlocal values, size
        values += 1
        size += len(value) if isinstance(value, str) else 1
        if values > limits.DOCUMENT_VALUES:
            raise WorkflowError(
                f"The workflow has more than {limits.DOCUMENT_VALUES:,} values, "
                "counting what its aliases stand for. Divide it."
            )
        if size > limits.WORKFLOW_BYTES:
            raise WorkflowError(_TOO_LARGE)
        if depth > limits.DOCUMENT_DEPTH:
            raise WorkflowError(_TOO_DEEP)
        if isinstance(value, Mapping):
            return {copy(_key(k), depth): copy(v, depth + 1) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, depth + 1) for item in value]
        if value is None or isinstance(value, bool | int | float):
            return value
        try:
            return str(value).encode().decode()
        except UnicodeError:
            raise WorkflowError("The workflow holds half of a surrogate pair. Retype it.") from None

    normal: dict[str, Any] = copy(document, 0)
    return normal


def _key(key: object) -> str:
    return json.dumps(key) if key is None or isinstance(key, bool) else str(key)


def dump(document: Mapping[str, Any]) -> str:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    text = io.StringIO()
    yaml.dump(_styled(document, 0), text)
    return text.getvalue()


def _styled(value: Any, depth: int) -> Any:
    """Code as blocks, and short lists and mappings of plain words on one line."""
    if isinstance(value, str):
        if not value.replace("\n", "").isprintable() or ("\n" in value and value[0].isspace()):
            return DoubleQuotedScalarString(value)
        return LiteralScalarString(value) if "\n" in value else value
    if isinstance(value, Mapping):
        styled: Any = CommentedMap(
            (key if key.isprintable() else DoubleQuotedScalarString(key), _styled(item, depth + 1))
            for key, item in value.items()
        )
        on_one_line = depth > 4 and all(map(_is_word, value.values()))
    elif isinstance(value, list):
        styled = CommentedSeq(_styled(item, depth + 1) for item in value)
        on_one_line = all(map(_is_word, value))
    else:
        return value
    if on_one_line and len(repr(value)) < 80:
        styled.fa.set_flow_style()
    return styled


def _is_word(value: object) -> bool:
    if isinstance(value, str):
        return value.replace(" ", "_").replace(".", "_").isidentifier()
    return not isinstance(value, Mapping | list)
