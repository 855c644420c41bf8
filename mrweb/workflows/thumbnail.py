"""A small drawing of a workflow's shape, for the gallery."""

from dataclasses import dataclass
from graphlib import TopologicalSorter

from mrweb.workflows.models import Document

LEAST_WIDTH, LEAST_HEIGHT = 280, 96
STEP_ACROSS, STEP_DOWN = 64, 26
BOX_WIDTH, BOX_HEIGHT = 40, 16


@dataclass(frozen=True)
class Box:
    kind: str
    x: int
    y: int


@dataclass(frozen=True)
class Thumbnail:
    boxes: list[Box]
    curves: list[str]
    view_box: str


def draw(document: Document) -> Thumbnail:
    """The document must be valid."""
    sources = {name: _sources(job) for name, job in document["jobs"].items()}
    kinds = {name: "loop" if "loop" in job else "job" for name, job in document["jobs"].items()}
    known = {*kinds, *document["inputs"]}
    sources = {name: [each for each in found if each in known] for name, found in sources.items()}
    for name, job in document["jobs"].items():
        for index, step in enumerate(job.get("steps", [])):
            if "output" in step:
                sources[f"{name}.{index}"], kinds[f"{name}.{index}"] = [name], "output"

    depths: dict[str, int] = {}
    for name in TopologicalSorter(sources).static_order():
        depths[name] = max((depths[source] + 1 for source in sources.get(name, [])), default=0)
    boxes = {}
    for name, depth in depths.items():
        column = [other for other in depths if depths[other] == depth]
        x = _spread(depth, max(depths.values()) + 1, STEP_ACROSS) - BOX_WIDTH // 2
        y = _spread(column.index(name), len(column), STEP_DOWN) - BOX_HEIGHT // 2
        boxes[name] = Box(kinds.get(name, "input"), x, y)
    curves = [_curve(boxes[start], boxes[end]) for end in sources for start in sources[end]]
    left = min(-LEAST_WIDTH // 2, *(box.x - BOX_HEIGHT for box in boxes.values()))
    top = min(-LEAST_HEIGHT // 2, *(box.y - BOX_HEIGHT for box in boxes.values()))
    return Thumbnail(list(boxes.values()), curves, f"{left} {top} {-2 * left} {-2 * top}")


def _sources(job: Document) -> list[str]:
    joined = [step["join"]["with"] for step in job.get("steps", []) if "join" in step]
    names = [
        name.split(".")[0]
        for value in (job["from"], job.get("after", []), *joined)
        for name in ([value] if isinstance(value, str) else value)
    ]
    inner = job.get("loop", {}).get("jobs", {}).values()
    return list(dict.fromkeys([*names, *(name for each in inner for name in _sources(each))]))


def _spread(index: int, count: int, step: int) -> int:
    return round((index - (count - 1) / 2) * step)


def _curve(start: Box, end: Box) -> str:
    x, y, last = start.x + BOX_WIDTH, start.y + BOX_HEIGHT // 2, end.y + BOX_HEIGHT // 2
    middle = (x + end.x) // 2
    return f"M{x} {y}C{middle} {y} {middle} {last} {end.x} {last}"
