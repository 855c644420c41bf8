"""The listener that writes the engine's events to the database."""

import json
import logging
import time

from django.db import DatabaseError, connection, transaction

from engine import JobReport, events
from mrweb.runs.execution import states
from mrweb.runs.models import Json, LogEntry, Run, Task

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 0.25
MAX_TASKS = 5_000
MAX_LOG_CHARACTERS = 500_000
LOG_CUT = "The log is cut here. Download it to see the rest."


class Recorder:
    """Gathers events and writes a few times a second, as all runs may share SQLite's one lock."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.flushed = 0.0
        self.fields: dict[str, str] = {}
        self.jobs: dict[str, JobReport] = {}
        self.tasks: list[Task] = []
        self.log: list[LogEntry] = []
        self.progress: Json = {"rounds": {}}
        self.warnings: list[str] = []
        self.task_room = MAX_TASKS
        self.log_room = MAX_LOG_CHARACTERS

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Planned():
                self.fields["plan"] = json.dumps(event.plan)
            case events.JobChanged():
                self.jobs[event.job] = event.report
            case events.Progress():
                self.progress |= {"done": event.done, "total": event.total, "jobs": event.jobs}
                self.progress["counters"] = event.counters
            case events.RoundEnded():
                rounds = self.progress["rounds"].setdefault(event.job, [])
                rounds[event.round - 1 :] = [event.counters]
            case events.TaskEnded():
                self._add_task(event)
            case events.Logged():
                self._add_log(event)
            case events.Delivering():
                self.fields["deliveries"] = json.dumps(event.deliveries)
                self.flush()  # no progress follows
            case events.Warned():
                self.warnings.append(event.text)
                self.fields["warnings"] = json.dumps(self.warnings)
        if isinstance(event, events.Progress) and time.monotonic() > self.flushed + FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        try:
            self._write()
        except DatabaseError as error:  # a busy database must not fail a good run
            logger.warning("Run %s will record its progress later: %s", self.run.pk, error)
            connection.close()
        else:
            self.fields, self.jobs, self.tasks, self.log = {}, {}, [], []
        self.flushed = time.monotonic()

    @transaction.atomic
    def _write(self) -> None:
        if states.running(self.run.pk).update(progress=json.dumps(self.progress), **self.fields):
            for name, report in self.jobs.items():
                states.record_job(self.run, name, report)
            Task.objects.bulk_create(self.tasks)
            LogEntry.objects.bulk_create(self.log)

    def _add_task(self, event: events.TaskEnded) -> None:
        if self.task_room == 0:
            return
        self.task_room -= 1
        same = ("stage", "round", "attempt", "worker", "started", "ended", "bytes", "outcome")
        fields = {name: getattr(event, name) for name in same}
        self.tasks.append(
            Task(run=self.run, number=event.task, jobs=", ".join(event.jobs), **fields)
        )

    def _add_log(self, event: events.Logged) -> None:
        if self.log_room <= 0:
            return
        text = states.storable(event.text[: self.log_room])
        self.log.append(LogEntry(run=self.run, job=event.job, text=text))
        self.log_room -= max(len(text), 100)  # a flood of short entries is capped too
        if self.log_room <= 0:
            self.log.append(LogEntry(run=self.run, job="", text=LOG_CUT))
