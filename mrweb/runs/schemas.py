"""What /api/v1/runs and /api/v1/schedules take and give."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from django.urls import reverse
from ninja import Field, Schema
from pydantic import StrictBool, StrictInt, StrictStr

from engine import Amounts, CheckReport, Delivery, FailureCode, Setting, described
from mrweb.datasets.previews import Column
from mrweb.runs.models import Output, Run, Schedule
from mrweb.runs.models.schedules import MAX_RETRIES, MAX_RETRY_MINUTES

Id = Annotated[int, Field(ge=1, le=2**63 - 1)]
Text = Annotated[StrictStr, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
Number = Annotated[float, Field(allow_inf_nan=False)]
Params = dict[Text, StrictBool | StrictInt | Text | Number]
Counters = dict[str, Amounts]
Format = Literal[
    "csv", "tsv", "jsonl", "parquet", "xlsx", "spreadsheet_csv", "spreadsheet_tsv", "lines"
]


class RunIn(Schema):
    workflow: Id = Field(description="The workflow's id")
    params: Params = Field({}, description="Text is converted to the type of the default")
    fresh: StrictBool = Field(False, description="Reuse nothing from earlier runs")


class OutputOut(Schema):
    name: str
    job: str
    format: str
    rows: int
    bytes: int
    rejects: bool = Field(description="Whether it holds bad records, or a check's offenders")
    workbook: str | None = Field(description="As xlsx, it downloads as this whole workbook")
    columns: list[Column]
    download_url: str

    @staticmethod
    def resolve_columns(output: Output) -> list[Column]:
        return [Column(name=name, type=kind) for name, kind in output.columns.items()]

    @staticmethod
    def resolve_workbook(output: Output) -> str | None:
        workbook: str | None = json.loads(output.layout).get("workbook")
        return workbook

    @staticmethod
    def resolve_download_url(output: Output) -> str:
        return reverse("api:download_output", args=[output.run_id, output.name])


class JobOut(Schema):
    name: str
    status: str
    error: str | None = Field(None, alias="report.error")
    error_code: FailureCode | None = Field(None, alias="report.error_code")
    error_setting: Setting | None = Field(None, alias="report.error_setting")
    reused: bool = Field(False, alias="report.reused", description="Taken from an earlier run")
    why_run: str | None = Field(None, alias="report.why_run", description="Why it was not reused")
    seconds: float | None = Field(None, alias="report.seconds")
    rounds: int | None = Field(None, alias="report.rounds")
    counters: Counters = Field({}, alias="report.counters")
    checks: list[CheckReport] = Field([], alias="report.checks")


class DeliveryOut(Schema):
    output: str
    to: dict[str, Any] = Field(description="The output's `to`, with its parameters filled in")
    where: str = Field(description="The same, in words")
    status: str
    error: str | None

    @staticmethod
    def resolve_where(delivery: Delivery) -> str:
        return described(delivery["to"])


class RunOut(Schema):
    id: int
    url: str = Field(alias="get_absolute_url", description="The run's page")
    name: str
    workflow: int | None = Field(
        alias="workflow_id", description="Null once the workflow is deleted"
    )
    status: Run.Status
    error: str
    params: dict[str, Any] = Field(alias="param_values")
    user: str | None = Field(None, alias="created_by.username")
    schedule: int | None = Field(alias="schedule_id")
    resumes: int | None = Field(alias="resumes_id")
    redelivers: bool = Field(description="Whether it only delivers the results of that run")
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    seconds: float | None
    bytes_read: int
    bytes_reused: int = Field(description="The input that earlier runs had parsed already")
    bytes_unmerged: int = Field(description="What would have been read without merging")
    sandbox: bool | None = Field(description="Whether its code was confined; null if it has none")
    trigger: Run.Starter | Literal[""] = Field(
        description="Empty if a person or a token started it, unless for a backfill's date"
    )
    slot: datetime | None = Field(description="The time that a schedule or a backfill ran it for")
    attempt: int = Field(description="From 1; more for a schedule's retries")
    backfill: int | None = Field(alias="backfill_id")
    seen: bool = Field(description="Whether someone has seen that it failed")


class RunDetail(RunOut):
    warnings: list[str]
    jobs: list[JobOut]
    outputs: list[OutputOut] = Field(description="Empty until the run has ended")
    deliveries: list[DeliveryOut] = Field(alias="delivery_reports")

    @staticmethod
    def resolve_warnings(run: Run) -> list[str]:
        return list(json.loads(run.warnings))


class Rows(Schema):
    columns: list[Column]
    count: int = Field(description="All the output's rows, or all that match")
    numbers: list[int] = Field(description="Each row's place in the output's files, from 1")
    rows: list[list[str | None]] = Field(description="Values as text, cut at 2,000 characters")


class ChartIn(Schema):
    kind: Literal["bars", "line", "scatter"]
    labels: list[Text] = Field(min_length=1, max_length=3)
    value: Text = ""
    series: Text = ""


class DatasetIn(Schema):
    name: Text = Field("", description="By default, the output's")
    latest: bool = Field(False, description="Follow the workflow's latest success from now on")


class DatasetMade(Schema):
    id: int
    name: str
    url: str


class ScheduleIn(Schema):
    workflow: Id
    cron: Text = Field("", examples=["0 6 * * *"], description="Give this, dataset or after")
    dataset: Id | None = Field(None, description="Fire when this dataset has new files")
    after: Id | None = Field(None, description="Fire when this workflow succeeds")
    time_zone: Text = "UTC"
    params: Params = Field({}, description="Text may hold {date}, {yesterday} and {time}")
    enabled: bool = True
    retries: int = Field(0, ge=0, le=MAX_RETRIES, description="Further attempts at a failed run")
    retry_minutes: int = Field(5, ge=0, le=MAX_RETRY_MINUTES, description="Before each of them")


class ScheduleOut(Schema):
    id: int
    workflow: int = Field(alias="workflow_id")
    cron: str
    time_zone: str
    params: dict[str, Any] = Field(alias="param_values")
    enabled: bool
    next_slot: datetime | None
    trigger: Schedule.Trigger
    dataset: int | None = Field(alias="dataset_id")
    after: int | None = Field(alias="after_id")
    retries: int
    retry_minutes: int
    in_words: str = Field(description="When it fires")
    problem: str = Field(description="Why it can't fire; empty if it can")
