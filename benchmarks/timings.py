"""Measurements, kept in a JSON file that each run adds to."""

import json
import statistics
from pathlib import Path
from typing import Literal, TypedDict

Measure = Literal["seconds", "cpu_seconds", "tree_bytes", "largest_bytes", "disk_bytes"]


class Sample(TypedDict):
    seconds: float
    cpu_seconds: float
    tree_bytes: int
    largest_bytes: int
    disk_bytes: int


class Series(TypedDict):
    """The repeats of one peer on one workload."""

    date: str
    machine: str
    input_bytes: int
    samples: list[Sample]
    problem: str  # a failure or a wrong answer; such a series gives no figures


class Timings:
    """The series of one scale. A new series replaces that of the same workload and peer."""

    def __init__(self, path: Path, scale: float) -> None:
        self.path, self.scale = path, scale

    def all(self) -> dict[str, dict[str, Series]]:
        return self._load().get(f"{self.scale:g}", {})

    def save(self, workload: str, peer: str, series: Series) -> None:
        scales = self._load()
        scales.setdefault(f"{self.scale:g}", {}).setdefault(workload, {})[peer] = series
        self.path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self.path.with_name(self.path.name + ".unfinished")
        unfinished.write_text(json.dumps(scales, indent=1) + "\n")
        unfinished.replace(self.path)

    def good(self, workload: str, peer: str) -> Series:
        """Raises KeyError if it wasn't measured, or had a problem."""
        series = self.all()[workload][peer]
        if series["problem"]:
            raise KeyError(peer)
        return series

    def median(self, workload: str, peer: str = "mrweb", measure: Measure = "seconds") -> float:
        return statistics.median(sample[measure] for sample in self.good(workload, peer)["samples"])

    def peak(self, workload: str, peer: str, measure: Measure) -> float:
        return max(sample[measure] for sample in self.good(workload, peer)["samples"])

    def caption(self) -> str:
        machines = {one["machine"] for peers in self.all().values() for one in peers.values()}
        size = "full size" if self.scale == 1 else f"{100 * self.scale:g}% of full size"
        return f"Medians of whole-process wall time at {size}, on {'; '.join(sorted(machines))}."

    def _load(self) -> dict[str, dict[str, dict[str, Series]]]:
        return json.loads(self.path.read_text()) if self.path.exists() else {}
