"""Reads back what a run wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.frozen import frozen
from engine.ops import Spelling
from engine.results import charts, differences, export, pages, xlsx
from engine.results.folder import LOG, read_report, sweep
from engine.results.parts import PartFile, Parts


class Output(Parts):
    """A published output. What can't be done with it raises OutputError."""

    page = pages.page
    numbered_page = pages.numbered_page
    chart = charts.chart
    differences = differences.differences
    check_fits = export.check_fits
    pieces = export.pieces
    converted = export.converted
    as_parquet = export.as_parquet

    @property
    def is_drawable(self) -> bool:
        return 2 <= self.rows <= charts.MAX_ROWS


@frozen
class RunFolder:
    path: Path
    #: Where sorting and converting may spill. By default, the system's temporary folder.
    scratch: Path | None = None

    @property
    def log(self) -> Path:
        return self.path / LOG

    def report(self) -> dict[str, Any] | None:
        return read_report(self.path)

    def sweep(self) -> None:
        sweep(self.path)

    def output(self, name: str, report: Mapping[str, Any]) -> Output:
        """`report` is the output's entry in the run's. Raises FileNotFoundError if it is gone."""
        folder, columns = self.path / name, dict(report["columns"])
        if report["format"] == "lines":  # they are shown as they were written
            columns |= {key: "VARCHAR" for key in columns if key not in report["partition_by"]}
        workbook = report.get("workbook", "").lower()
        return Output(
            folder,
            report["format"],
            tuple(columns.items()),
            tuple(report["partition_by"]),
            tuple(PartFile(folder / part["path"], part["rows"]) for part in report["parts"]),
            folder.stat().st_mtime_ns,
            self.scratch,
            Spelling(**{key: report[key] for key in vars(Spelling()) if key in report}),
            next((p for p in self.path.glob("*.xlsx") if p.stem.lower() == workbook), None),
            *(tuple(report.get(role, ())) for role in ("keys", "measures", "ranking")),
        )

    def write_workbook(self, sheets: Mapping[str, Mapping[str, Any]], target: Path) -> None:
        """`sheets` are outputs' entries in the run's report, by their names."""
        xlsx.write({name: self.output(name, report) for name, report in sheets.items()}, target)
