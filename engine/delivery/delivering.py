"""Makes a run's deliveries in turn, and notes each in `run.json`."""

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

import duckdb

from engine.databases.base import Load, module
from engine.delivery import files, targets
from engine.delivery.planning import described
from engine.digest import digest
from engine.errors import Cancelled, WorkflowError, stop_if
from engine.events import Delivering, Event
from engine.report import Delivery, OutputReport, Report
from engine.results import parts
from engine.results.folder import REPORT, read_report
from engine.results.publisher import locked, rewrite_report
from engine.results.reading import Output, RunFolder
from engine.sql.connection import explain
from engine.storage.connections import Connections
from engine.storage.errors import InputError


def deliver(
    folder: str | Path,
    *,
    connections: Connections | None = None,
    listener: Callable[[Event], None] | None = None,
    cancel: threading.Event | None = None,
) -> Report:
    """Makes those deliveries of the run in `folder` that haven't succeeded."""
    path = Path(folder).resolve()
    if not (path / REPORT).exists():
        raise WorkflowError(f"{folder} holds no run. Give the folder that was the run's --out.")
    with locked(path):
        report = cast(Report | None, read_report(path))
        if not report or not report.get("deliveries"):
            raise WorkflowError(f"The run in {folder} has nothing to deliver.")
        connections = connections or Connections.from_environment()
        return Courier(path, report, connections, listener, cancel or threading.Event()).finish()


class Courier:
    """For whoever holds the folder's lock."""

    def __init__(
        self,
        folder: Path,
        report: Report,
        connections: Connections,
        listener: Callable[[Event], None] | None,
        cancel: threading.Event,
    ) -> None:
        self._folder, self._report, self._connections = folder, report, connections
        self._listener, self._cancel = listener, cancel

    def finish(self) -> Report:
        report, started = self._report, time.monotonic()
        for delivery in report["deliveries"]:
            if delivery["status"] == "succeeded":
                continue
            if (job := report["jobs"].get(delivery["job"])) and job["status"] == "succeeded":
                self._attempt(delivery)
            else:
                self._note(delivery, "dependency_failed")
        ended = {each["status"] for each in (*report["deliveries"], *report["jobs"].values())}
        status = "succeeded" if ended == {"succeeded"} else "failed"
        report["status"] = "cancelled" if "cancelled" in ended else status
        report["seconds"] = round(report["seconds"] + time.monotonic() - started, 3)
        rewrite_report(self._folder, report)
        return report

    def _attempt(self, delivery: Delivery) -> None:
        name = delivery["output"]
        try:
            stop_if(self._cancel)
            self._note(delivery, "running")
            output = RunFolder(self._folder).output(name, self._written(delivery))
            (self._to_table if "table" in delivery["to"] else self._to_files)(delivery, output)
        except (Cancelled, InputError, OSError, duckdb.Error) as error:
            if self._cancel.is_set():
                self._note(delivery, "cancelled")
            else:
                failed = f"{name} was not delivered to {described(delivery['to'])}"
                self._note(delivery, "failed", f"{failed}: {_reason(error)}")
        else:
            self._note(delivery, "succeeded")

    def _to_table(self, delivery: Delivery, output: Output) -> None:
        to = delivery["to"]
        database = self._connections.database(to["connection"], writing=True)
        loading = module(database, "loading")
        if "receipt" in delivery and not loading.was_committed(database, delivery["receipt"]):
            del delivery["receipt"], delivery["appended"]
        rows = digest([part.get("checksum") for part in self._written(delivery)["parts"]])
        if "appended" in delivery:
            if delivery["appended"] != rows:
                raise InputError(
                    "the run that this one resumes has appended it already, with other rows. "
                    "Remove those from the table if need be, and start a new run."
                )
            return
        appends = to.get("mode") == "append"

        def committing(receipt: str) -> None:
            if appends:
                delivery["receipt"], delivery["appended"] = receipt, rows
                rewrite_report(self._folder, self._report)

        with parts.opened(output) as (connection, _):
            load = Load(
                to["table"],
                connection,
                parts.select(connection, output),
                parts.plain_csv(output),
                dict(output.columns),
                appends,
                to.get("replace_by", ()),
                self._cancel,
                committing,
            )
            loading.load(database, load)
        if appends:
            delivery["appended"] = rows

    def _to_files(self, delivery: Delivery, output: Output) -> None:
        path, name = delivery["to"]["path"], delivery["to"].get("connection")
        remote = self._connections.holding(path, name, writing=True)
        if "workbook" in self._written(delivery) and not output.workbook:
            raise InputError("its workbook was not written, for want of another sheet.")
        with contextlib.closing(targets.at(path, remote, self._cancel)) as target:
            files.deliver(output, target)

    def _written(self, delivery: Delivery) -> OutputReport:
        return self._report["jobs"][delivery["job"]]["outputs"][delivery["output"]]

    def _note(self, delivery: Delivery, status: str, error: str | None = None) -> None:
        delivery["status"], delivery["error"] = status, error
        if status == "succeeded":
            delivery.pop("receipt", None)
        rewrite_report(self._folder, self._report)
        if self._listener:
            self._listener(Delivering([each.copy() for each in self._report["deliveries"]]))


def _reason(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {Path(error.filename).name}' if error.filename else ''}."
    return explain(error)
