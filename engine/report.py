"""The shapes of what a run says of itself: its report, which is run.json, and its plan's summary.

They are plain dictionaries, so that they pass through JSON unchanged. The web app's API describes
them, and the front end's types are generated from that.
"""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # before Python 3.12, pydantic reads no other

from engine.errors import FailureCode, Setting

#: By name. An amount that JSON can't hold, such as nan, is text.
Amounts = dict[str, int | float | str]


class PartReport(TypedDict):
    path: str
    rows: int


class OutputReport(TypedDict):
    rows: int
    bytes: int
    format: str
    columns: dict[str, str]
    partition_by: list[str]
    rejects: bool
    parts: list[PartReport]
    #: Each of these is there only if the output has it.
    separator: NotRequired[str]
    decimal: NotRequired[str]
    compression: NotRequired[str]
    workbook: NotRequired[str]


class CheckReport(TypedDict):
    name: str
    #: The job that has the check, which may be one inside a loop, and the step there, from 1.
    job: str
    step: int
    status: Literal["passed", "warned", "failed"]
    rows: int
    offending: int
    message: str
    #: The output that holds the first offending rows, if there are any.
    output: str | None


class ErrorPlace(TypedDict):
    job: str
    loop: str | None
    #: From 1. Null or 0 is no one step.
    step: int | None


class JobReport(TypedDict):
    status: str
    error: str | None
    error_at: ErrorPlace | None
    error_code: FailureCode | None
    error_setting: Setting | None
    reused: bool
    seconds: float
    rounds: int | None
    round_counters: list[Amounts] | None
    counters: dict[str, Amounts]
    shuffled: dict[str, int]
    outputs: dict[str, OutputReport]
    #: Empty until all the job's rows have been through them.
    checks: list[CheckReport]
    #: What a later run must find unchanged to reuse the job.
    fingerprint: NotRequired[str | None]
    modules: NotRequired[dict[str, list[int] | None]]


class InputReport(TypedDict):
    files: int
    bytes: int
    options: dict[str, Any]
    columns: dict[str, str]


class Report(TypedDict):
    status: str
    name: str
    now: str
    params: dict[str, Any]
    #: Whether code was confined.
    sandbox: bool
    seconds: float
    bytes_read: int
    bytes_unmerged: int
    warnings: list[str]
    inputs: dict[str, InputReport]
    jobs: dict[str, JobReport]
    #: The sheets of each workbook that was written, by its file's name.
    workbooks: dict[str, list[str]]


class StageSummary(TypedDict):
    id: int
    kind: Literal["scan", "read", "reduce"]
    source: str
    jobs: list[str]
    loop: str | None
    once: bool
    bytes: int
    text: str


JobSummary = TypedDict(
    "JobSummary",
    {"from": list[str], "join": list[str], "after": list[str], "loop": bool, "outputs": list[str]},
)
Reason = TypedDict("Reason", {"pass": str, "jobs": list[str], "applied": bool, "text": str})


class PlanSummary(TypedDict):
    stages: list[StageSummary]
    jobs: dict[str, JobSummary]
    reasons: list[Reason]
    bytes_read: int
    bytes_unmerged: int
