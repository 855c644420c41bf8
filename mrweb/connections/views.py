from itertools import accumulate
from pathlib import PurePosixPath

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from engine import design
from mrweb.accounts import gate
from mrweb.connections import looking
from mrweb.connections.models import Connection
from mrweb.datasets import previews, store
from mrweb.datasets.models import Dataset


@require_GET
@gate.needs(gate.Role.EDITOR)  # viewers see only what an editor has made a dataset
def browse(request: HttpRequest, pk: int) -> HttpResponse:
    """Lists `folder`, and previews the table or the path that is `chosen`."""
    connection = get_object_or_404(Connection, pk=pk)
    start, chosen = request.GET.get("q", ""), request.GET.get("chosen", "")
    parts = [f"{part}/" for part in request.GET.get("folder", "").split("/") if part]
    contents = looking.contents(connection, folder := "".join(parts), start)
    context = {
        "connection": connection,
        "contents": contents,
        "entries": [(folder + entry.name, entry) for entry in contents.entries],
        "folder": folder,
        "trail": list(zip(parts, accumulate(parts), strict=True)),
        "start": start,
        "chosen": chosen,
    }
    if chosen and not contents.error:
        place = "table" if connection.has_tables else "path"
        preview = previews.preview(Dataset(connection=connection, **{place: chosen}), {})
        stem = PurePosixPath(chosen.partition("*")[0]).name or connection.name
        context |= {
            "place": place,
            "preview": preview,
            "columns": preview.columns[: design.FIRST_COLUMNS],
            "name": store.free_name(stem if connection.has_tables else stem.partition(".")[0]),
        }
    return render(request, "connections/browse.html", context)


@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    gate.require_admin(request)
    test_and_tell(request, get_object_or_404(Connection, pk=pk))
    return redirect("datasets:list")


def test_and_tell(request: HttpRequest, connection: Connection) -> None:
    if fault := looking.test(connection):
        messages.error(request, f"The connection {connection} doesn't work: {fault}")
    else:
        messages.success(request, f"The connection {connection} works.")
