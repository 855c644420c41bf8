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
    checksum: NotRequired[str]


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
    #: The columns that it was grouped by, those made of aggregates, and those of them that rank it.
    keys: NotRequired[list[str]]
    measures: NotRequired[list[str]]
    ranking: NotRequired[list[str]]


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


class BadRecordGroup(TypedDict):
    """Bad records whose reasons differ only in the value that they quote."""

    reason: str
    count: int
    #: The first few, as FILE line N: text.
    examples: list[str]


class ErrorPlace(TypedDict):
    job: str
    loop: str | None
    #: From 1. Null or 0 is no one step.
    step: int | None


class Reusable(TypedDict):
    """What a later run must find unchanged to reuse a job, and what it then can't find out."""

    outline: str
    fingerprint: str
    modules: dict[str, list[int] | None]
    #: By input: the columns that it read and that turned out to have other types.
    widened: dict[str, dict[str, str]]
    #: What was said of its inputs while it read them.
    notes: list[str]


class JobReport(TypedDict):
    status: str
    error: str | None
    error_at: ErrorPlace | None
    error_code: FailureCode | None
    error_setting: Setting | None
    reused: bool
    #: The stored size of the input that it didn't have to parse, and why it ran if it ran before.
    bytes_reused: int
    why_run: str | None
    seconds: float
    rounds: int | None
    round_counters: list[Amounts] | None
    counters: dict[str, Amounts]
    shuffled: dict[str, int]
    outputs: dict[str, OutputReport]
    #: Empty until all the job's rows have been through them.
    checks: list[CheckReport]
    reusable: NotRequired[Reusable]
    #: If it failed: the bad records that it had met by then.
    bad_records: NotRequired[list[BadRecordGroup]]


class InputReport(TypedDict):
    files: int
    bytes: int
    options: dict[str, Any]
    columns: dict[str, str]


class Destination(TypedDict, total=False):
    """An output's `to`, with its parameters filled in."""

    connection: str
    table: str
    mode: str
    replace_by: list[str]
    path: str


class Delivery(TypedDict):
    output: str
    job: str
    to: Destination
    #: As a job's.
    status: str
    error: str | None
    #: Of a load whose commit was asked for, and not seen to end.
    receipt: NotRequired[str]
    #: A hash of the rows that this run, or one that it resumes, appended or got that receipt for.
    appended: NotRequired[str]


class Report(TypedDict):
    status: str
    name: str
    now: str
    params: dict[str, Any]
    #: Whether code was confined.
    sandbox: bool
    seconds: float
    bytes_read: int
    bytes_reused: int
    bytes_unmerged: int
    warnings: list[str]
    inputs: dict[str, InputReport]
    jobs: dict[str, JobReport]
    #: The sheets of each workbook that was written, by its file's name.
    workbooks: dict[str, list[str]]
    deliveries: list[Delivery]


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
