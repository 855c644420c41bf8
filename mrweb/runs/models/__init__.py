"""Runs, what starts them and what they leave. The database is the record; Redis only carries ids.

Documents and reports are JSON text, because the order of their keys matters.
"""

from mrweb.runs.models.backfills import Backfill
from mrweb.runs.models.records import JobReport, LogEntry, Output, Task, Trace
from mrweb.runs.models.runs import Json, Run, runs_folder
from mrweb.runs.models.schedules import Cue, Listing, Schedule

__all__ = [
    "Backfill",
    "Cue",
    "JobReport",
    "Json",
    "Listing",
    "LogEntry",
    "Output",
    "Run",
    "Schedule",
    "Task",
    "Trace",
    "runs_folder",
]
