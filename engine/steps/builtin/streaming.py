from typing import Annotated

from pydantic import BeforeValidator, PlainValidator

from engine.sdk import Link, Scope, setting
from engine.steps.lowering.code import CodeStep
from engine.steps.lowering.streaming import ROLES, streaming


def _as_text(value: object) -> object:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("a process can't be given a NUL character. Remove it.")
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _files(value: object) -> object:
    files = [value] if isinstance(value, str) else value
    if isinstance(files, list | dict):
        texts = files.values() if isinstance(files, dict) else files
        if all(isinstance(text, str) for text in texts):
            return files
    raise ValueError("give a list of paths, or a mapping of each file's name to its text.")


#: YAML reads `2` and `false` as values, and a process takes only text.
Text = Annotated[str, BeforeValidator(_as_text)]
_Listed = dict[str, str] | list[str]
FilesSetting = Annotated[_Listed, PlainValidator(_files, json_schema_input_type=_Listed | str)]


class Streaming(CodeStep):
    """Runs Hadoop Streaming scripts, in any language, over lines of text."""

    kind = "streaming"
    phase = "shuffle"
    example = {"mapper": "cut -f1", "reducer": "uniq -c"}

    mapper: Text | None = setting(
        "text", "A command, such as python3 mapper.py. Without one, lines pass as they are.", None
    )
    combiner: Text | None = setting("text", "A command for each mapper's sorted lines.", None)
    reducer: Text | None = setting(
        "text",
        "A command for lines sorted by key, or aggregate. NONE leaves out the sort too.",
        None,
    )
    files: FilesSetting = setting("files", "Scripts and data for the commands' working folder.", {})
    env: dict[str, Text] = setting("mapping", "Environment variables for the commands.", {})
    jobconf: dict[str, Text] = setting(
        "mapping", "Hadoop's -D properties, such as stream.num.map.output.key.fields.", {}
    )
    column: str = setting("column", "The text or bytes that the mapper reads.", "line")

    def bind(self, scope: Scope) -> Link:
        column = scope.column(self.column, "column")
        if scope.columns[column] != "BLOB":
            scope.text_column(column)
        commands = {role: (getattr(self, role) or "").strip() for role in ROLES}
        return streaming(self, scope, column, commands, self.files, self.env, self.jobconf)
