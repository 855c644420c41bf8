import json
from dataclasses import asdict
from typing import Annotated, Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from ninja import Field, Path, Query, Router, Status
from ninja.errors import HttpError
from ninja.pagination import paginate

import engine
from engine import pieces_of
from mrweb.accounts import gate
from mrweb.runs import live, redelivery, schemas, submission
from mrweb.runs.backfills import api as backfills_api
from mrweb.runs.execution import states
from mrweb.runs.models import Output, Run
from mrweb.runs.results import datasets, downloads, ranges
from mrweb.runs.schedules import api as schedules_api
from mrweb.runs.schemas import Id, Text
from mrweb.workflows.api import UNLESS_CURRENT, Version
from mrweb.workflows.models import Workflow

router, latest = Router(tags=["runs"]), Router(tags=["runs"])
routers = {"schedules": schedules_api.router, "backfills": backfills_api.router}
routers["workflows"] = latest


class RunOfVersion(schemas.RunIn):
    version: Version | None = Field(None, description=UNLESS_CURRENT)


def _run(run_id: int) -> Run:
    return get_object_or_404(Run, pk=run_id)


def _output(run_id: int, name: str) -> Output:
    return get_object_or_404(Output.objects.select_related("run"), run=run_id, name__iexact=name)


def _file(body: str) -> dict[str, Any]:
    """The OpenAPI description of an answer that is a file."""
    texts = {200: body, 206: "The range of a stored file that was asked for"}
    return {"responses": {k: {"description": v, "content": {"*/*": {}}} for k, v in texts.items()}}


@router.get("", response=list[schemas.RunOut])
@paginate
def list_runs(
    request: HttpRequest,
    workflow: Id | None = None,
    status: Run.Status | None = None,
    schedule: Id | None = None,
    backfill: Id | None = None,
    unseen: bool = False,
) -> QuerySet[Run]:
    """Newest first. With `unseen`, only the failures that nobody has seen."""
    given = {"workflow": workflow, "status": status, "schedule": schedule, "backfill": backfill}
    runs = Run.objects.listed().filter(**{key: value for key, value in given.items() if value})
    return runs.unseen() if unseen else runs


@router.post("", response={201: schemas.RunDetail})
def create_run(request: HttpRequest, body: RunOfVersion) -> Status[Run]:
    """Queues a run of the workflow as it is now. Ask for the run until its status has ended."""
    workflow = get_object_or_404(Workflow, pk=body.workflow)
    user = gate.user_of(request)
    return Status(201, submission.submit(user, workflow, body.params, body.version, body.fresh))


@router.get("/{int:run_id}", response=schemas.RunDetail)
def get_run(request: HttpRequest, run_id: Path[Id]) -> Run:
    return _run(run_id)


@router.delete("/{int:run_id}", response={204: None})
def delete_run(request: HttpRequest, run_id: Path[Id]) -> Status[None]:
    """Deletes an ended run and its results. Datasets made from them are kept."""
    if not Run.objects.deletable().filter(pk=_run(run_id).pk).delete()[0]:
        raise HttpError(409, "This run, or one that resumes it, hasn't ended. Cancel that first.")
    return Status(204, None)


@router.post("/{int:run_id}/cancel", response=schemas.RunDetail)
def cancel_run(request: HttpRequest, run_id: Path[Id]) -> Run:
    """A queued run ends at once, and a running one within 3 seconds."""
    if not states.cancel(_run(run_id)):
        raise HttpError(409, "This run has ended already.")
    return _run(run_id)


@router.post("/{int:run_id}/seen", response=schemas.RunDetail)
def mark_seen(request: HttpRequest, run_id: Path[Id]) -> Run:
    """Takes the flag off a failed run, as opening its page does."""
    live.note_seen(_run(run_id))
    return _run(run_id)


@router.post("/{int:run_id}/resume", response={201: schemas.RunDetail})
def resume_run(request: HttpRequest, run_id: Path[Id]) -> Status[Run]:
    """Queues a new run that reuses this one's jobs where they succeeded and haven't changed."""
    return Status(201, submission.rerun(gate.user_of(request), _run(run_id), resume=True))


@router.post("/{int:run_id}/rerun", response={201: schemas.RunDetail})
def rerun(request: HttpRequest, run_id: Path[Id]) -> Status[Run]:
    """Queues a new run of every job, with this one's parameters."""
    return Status(201, submission.rerun(gate.user_of(request), _run(run_id)))


@router.post("/{int:run_id}/deliver", response={201: schemas.RunDetail})
def redeliver(request: HttpRequest, run_id: Path[Id]) -> Status[Run]:
    """Queues a new run that only tries this one's failed deliveries again."""
    return Status(201, redelivery.submit(gate.user_of(request), _run(run_id)))


@router.get("/{int:run_id}/counters", response=dict[str, schemas.Counters])
def get_counters(request: HttpRequest, run_id: Path[Id]) -> dict[str, schemas.Counters]:
    """By job, group and name; so far, for a running run."""
    run = _run(run_id)
    return {job.name: live.counters(run, job) for job in run.jobs.all()}


@router.get("/{int:run_id}/document", response=dict[str, Any])
def get_document(request: HttpRequest, run_id: Path[Id]) -> Any:
    """The frozen copy of the workflow that the run ran."""
    return json.loads(_run(run_id).document)


@router.get("/{int:run_id}/log", openapi_extra=_file("The log, as text"))
def get_log(request: HttpRequest, run_id: Path[Id]) -> HttpResponseBase:
    run, plain = _run(run_id), "text/plain; charset=utf-8"
    if (whole := run.results.log).is_file():
        return ranges.respond(request, pieces_of(whole), plain)
    return HttpResponse("".join(f"{entry}\n" for entry in run.log.all()), content_type=plain)


@router.get("/{int:run_id}/outputs/{name}", response=schemas.Rows)
def get_rows(
    request: HttpRequest,
    run_id: Path[Id],
    name: Path[Text],
    offset: Annotated[int, Field(ge=0, le=2**53)] = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = 100,
    sort: Text = "",
    descending: bool = False,
    column: Text = "",
    value: Text | None = None,
) -> dict[str, Any]:
    """A page of rows, in the files' order or sorted by one column.

    With `column`, only the rows in which it has `value`, or is null if none is given.
    """
    output, only = _output(run_id, name), (column, value) if column else None
    page = output.open().numbered_page(offset, limit, sort, descending, only)
    return {
        "columns": schemas.OutputOut.resolve_columns(output),
        "count": page.total,
        "numbers": page.numbers,
        "rows": page.rows,
    }


@router.get("/{int:run_id}/outputs/{name}/download", openapi_extra=_file("The rows, as one file"))
def download_output(
    request: HttpRequest,
    run_id: Path[Id],
    name: Path[Text],
    format: Query[schemas.Format | None] = None,
) -> HttpResponseBase:
    """By default in the output's own format, which also takes a `Range`.

    `csv` and `tsv` are exact. Their `spreadsheet_` kinds put ' before would-be formulas.
    """
    return _download(request, _output(run_id, name), format)


def _download(request: HttpRequest, output: Output, format: str | None) -> HttpResponseBase:
    chosen = format or output.format
    response = downloads.respond(request, output.open(), chosen)
    if response.streaming:
        file = f"{output.name}.{downloads.FORMATS[chosen][0]}"
        response["Content-Disposition"] = content_disposition_header(True, file) or ""
    return response


@latest.get("/{int:id}/latest", response=schemas.RunDetail)
def get_latest_run(request: HttpRequest, id: Path[Id]) -> Run:
    """The workflow's latest success."""
    return get_object_or_404(Workflow, pk=id).runs.latest_success()


@latest.get("/{int:id}/latest/{name}", openapi_extra=_file("The rows, as one file"))
def download_latest(
    request: HttpRequest,
    id: Path[Id],
    name: Path[Text],
    format: Query[schemas.Format | None] = None,
) -> HttpResponseBase:
    """An output of the latest success, as its run's download gives it. `Mrweb-Run` has its id."""
    output = Output.of_latest(get_object_or_404(Workflow, pk=id).runs.latest_success(), name)
    response = _download(request, output, format)
    response["Mrweb-Run"], response["Cache-Control"] = str(output.run_id), "private, no-cache"
    return response


@router.post("/{int:run_id}/outputs/{name}/dataset", response={201: schemas.DatasetMade})
def use_as_dataset(
    request: HttpRequest, run_id: Path[Id], name: Path[Text], body: schemas.DatasetIn
) -> Status[dict[str, Any]]:
    make = datasets.follow if body.latest else datasets.make_dataset
    dataset = make(gate.user_of(request), _output(run_id, name), body.name)
    return Status(201, {"id": dataset.pk, "name": dataset.name, "url": dataset.get_absolute_url()})


@router.get("/{int:run_id}/outputs/{name}/chart", include_in_schema=False)
def get_chart(request: HttpRequest, run_id: Path[Id], name: Path[Text], choice: Text = "") -> Any:
    output, chosen = _output(run_id, name), None
    if text := choice or output.chosen_chart():
        try:
            given = schemas.ChartIn.model_validate(json.loads(text))
        except (ValueError, RecursionError):
            raise HttpError(422, "choice must be a chart's settings, as JSON.") from None
        chosen = engine.Choice(given.kind, tuple(given.labels), given.value, given.series)
    rows = output.open()
    chart = rows.chart(chosen)
    return {"chart": chart and asdict(chart), "drawable": rows.is_drawable}


@router.put("/{int:run_id}/outputs/{name}/chart", include_in_schema=False)
def keep_chart(
    request: HttpRequest, run_id: Path[Id], name: Path[Text], body: schemas.ChartIn
) -> Any:
    Output.objects.filter(pk=_output(run_id, name).pk).update(chart=body.model_dump_json())
    return {}


@router.get("/{int:run_id}/live", response=live.LiveRun)
def get_live(
    request: HttpRequest, run_id: Path[Id], task: Id | None = None, entry: Id | None = None
) -> Any:
    """For the run's page, with the tasks and log entries after these. Its shape may change."""
    run = _run(run_id)
    if run.created_by_id == request.user.pk and not run.backfill_id:  # they are watching it fail
        live.note_seen(run)
    return live.state(run, task or 0, entry or 0)
