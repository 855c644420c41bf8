"""Writes the page on steps: python -m engine.design.reference > docs/steps.md"""

import json
import textwrap
from typing import Any

from engine.design.catalog import catalog
from engine.steps.lowering.log_formats import PRESETS
from engine.workflow.text import dump

_INTRODUCTION = """\
<!-- Written by `python -m engine.design.reference` from the declarations in engine/steps. -->
# Steps

A step is a mapping of one key. A **bold** setting may be given alone, as in `filter: a > 1`.
Settings without a default are required. Any step with settings also takes a `description`.
[Workflows](workflows.md) covers expressions, order, bad records and Python.
"""
_PHASES = {"map": "Map steps", "shuffle": "Shuffle steps", "output": "Outputs"}


def reference() -> str:
    steps = catalog()["steps"]
    parts = [_INTRODUCTION]
    for phase, title in _PHASES.items():
        parts += [f"## {title}\n", *(_step(step) for step in steps if step["phase"] == phase)]
    return "\n".join([*parts, _presets()])


def _step(step: dict[str, Any]) -> str:
    listed = dump({"steps": [{step["kind"]: step["example"]}]}).partition("\n")[2]
    lines = [
        f"### {step['kind']}",
        "",
        step["help"],
        "",
        f"```yaml\n{textwrap.dedent(listed)}```",
        "",
    ]
    if not step["bare"]:
        settings = dict(step["schema"]["properties"])
        del settings["description"]
        rows = (_setting(key, setting, step) for key, setting in settings.items())
        lines += ["| Setting | Default | Meaning |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


def _setting(key: str, setting: dict[str, Any], step: dict[str, Any]) -> str:
    default = setting.get("default")
    shown = f"`{default if isinstance(default, str) else json.dumps(default)}`"
    shown = shown if default or default is False else "none"
    options = f" One of: {', '.join(setting['enum'])}." if "enum" in setting else ""
    meaning = (setting["description"] + options).replace("|", r"\|").replace("<", r"\<")
    label = f"**`{key}`**" if key == step["shorthand"] else f"`{key}`"
    return f"| {label} | {shown if 'default' in setting else ''} | {meaning} |"


def _presets() -> str:
    rows = []
    for preset, log in PRESETS.items():
        columns = (
            f"`{column}`" + ("" if field.type == "VARCHAR" else f" ({field.type.lower()})")
            for column, field in log.columns.items()
        )
        rows.append(f"| `{preset}` | {', '.join(columns)} |\n")
    return "## Presets of regex\n\n| Preset | Columns |\n|---|---|\n" + "".join(rows)


if __name__ == "__main__":
    print(reference(), end="")
