"""Steps from other packages, which name them in the entry point group `mrweb.steps`."""

import functools
import hashlib
import sys
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from engine.steps.base import Step

GROUP = "mrweb.steps"


@dataclass
class Plugins:
    steps: dict[str, type[Step]] = field(default_factory=dict)
    #: By kind: why it can't be used. A broken package must not stop other workflows.
    faults: dict[str, str] = field(default_factory=dict)
    #: Changes with any package's version or source.
    versions: list[str] = field(default_factory=list)


@functools.cache
def installed(reserved: tuple[str, ...]) -> Plugins:
    found = Plugins()
    for point in sorted(entry_points(group=GROUP), key=lambda point: (point.name, point.value)):
        package = f"{point.dist.name} {point.dist.version}" if point.dist else point.module
        if point.name in reserved:
            continue
        try:
            if found.steps.pop(point.name, None) or point.name in found.faults:
                raise TypeError("another package has a step of that name")
            found.steps[point.name] = _loaded(point)
            found.versions += [package, _source_digest(point.module)]
        except Exception as error:
            found.faults[point.name] = f"the step {point.name} of {package} can't be used: {error}."
    return found


def _loaded(point: EntryPoint) -> type[Step]:
    step = point.load()
    if not (isinstance(step, type) and issubclass(step, Step)):
        raise TypeError(f"{point.value} is not a subclass of Step")
    if getattr(step, "kind", None) != point.name or not hasattr(step, "example"):
        raise TypeError(f'its class needs kind = "{point.name}" and an example')
    if bare := [key for key, own in step.model_fields.items() if not own.json_schema_extra]:
        raise TypeError(f"its field {bare[0]} must be declared with setting()")
    return step


def _source_digest(module: str) -> str:
    top = sys.modules[module.partition(".")[0]]
    folders = getattr(top, "__path__", ())
    files = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
    source = b"".join(path.read_bytes() for path in files or [Path(str(top.__file__))])
    return hashlib.sha256(source).hexdigest()
