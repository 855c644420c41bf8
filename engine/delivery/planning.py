"""What a workflow would deliver, found before it runs so that a wrong destination costs no work."""

import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from engine.databases.base import module
from engine.errors import Problem
from engine.report import Delivery, Destination
from engine.storage.connections import Connections
from engine.storage.errors import InputError
from engine.workflow.model import Checked


def planned(
    checked: Checked, connections: Connections, base: Path, out: Path | None = None
) -> tuple[list[Delivery], list[Problem]]:
    deliveries, problems = list[Delivery](), []
    for outer in checked.jobs.values():
        for job in outer.family():
            for step in (step for step in job.steps if step.link.destination and step.link.output):
                assert step.link.destination and step.link.output
                try:
                    to = _resolved(step.link.destination, connections, base, out)
                    for other in _rivals(to, deliveries):
                        raise InputError(
                            f"the output {other} goes there too, and one would be lost."
                        )
                except InputError as error:
                    path = (*job.path, "steps", job.place(step.number).index, "to")
                    problems.append(Problem(path, str(error), step.kind))
                    continue
                output = step.link.output.output
                deliveries.append(
                    Delivery(output=output, job=outer.name, to=to, status="waiting", error=None)
                )
    return deliveries, problems


def go_on_from(earlier: Mapping[str, Any], deliveries: list[Delivery]) -> None:
    """For a resumed run, which must not append again what the earlier one has appended."""
    for delivery, then in itertools.product(deliveries, earlier.get("deliveries", ())):
        if "appended" in then and (then["output"], then["to"]) == (
            delivery["output"],
            delivery["to"],
        ):
            delivery["appended"] = then["appended"]
            if "receipt" in then:
                delivery["receipt"] = then["receipt"]


def described(to: Destination) -> str:
    return f"table {to['table']} of {to['connection']}" if "table" in to else to["path"]


def _resolved(
    to: Destination, connections: Connections, base: Path, out: Path | None
) -> Destination:
    if "table" in to:
        module(connections.database(to["connection"], writing=True), "loading")
        return to
    remote = connections.holding(to["path"], to.get("connection"), writing=True)
    if remote:
        remote.address(to["path"], writing=True)
        return to
    folder = Path(os.path.realpath(base / Path(to["path"]).expanduser()))
    if out and folder.is_relative_to(out):
        raise InputError(f"{folder} is in the run's own folder. Choose a place outside it.")
    return Destination(path=str(folder))


def _rivals(to: Destination, earlier: list[Delivery]) -> Iterator[str]:
    """Outputs may share a table only if they add to it."""

    def place(each: Mapping[str, object]) -> list[str]:
        names = [str(each.get(key)).lower() for key in ("connection", "table")]
        return [*names, str(each.get("path")).rstrip("/")]

    for other in earlier:
        both_append = to.get("mode") == other["to"].get("mode") == "append"
        if place(other["to"]) == place(to) and not both_append:
            yield other["output"]
