from django.core.exceptions import ValidationError
from django.db.models import ProtectedError, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Path, Router, Schema, Status
from ninja.errors import HttpError
from ninja.pagination import paginate

from mrweb.accounts import gate
from mrweb.connections import looking
from mrweb.connections.models import Connection
from mrweb.runs.schemas import Id, Text

router = Router(tags=["connections"])


class ConnectionChange(Schema):
    url: Text | None = Field(None, min_length=1)
    writable: bool | None = None
    write_prefix: Text | None = None


class ConnectionIn(Schema):
    name: Text
    url: Text = Field(description="postgresql://…, sqlite:///…, s3://… or file:///…")
    writable: bool = False
    write_prefix: Text = Field("", description="For S3: the one prefix that may be written to")


class ConnectionOut(Schema):
    id: int
    name: str
    kind: str = Field(description="postgres, sqlite, s3 or folder")
    root: str = Field(description="For S3, what every address in it starts with")
    writable: bool
    write_prefix: str


class Probed(Schema):
    works: bool
    error: str


def _save(connection: Connection) -> Connection:
    if not connection.url:
        raise ValidationError("Give the connection's url.")
    connection.full_clean(exclude=["kind"])
    connection.save()
    return connection


@router.get("", response=list[ConnectionOut])
@paginate
def list_connections(request: HttpRequest) -> QuerySet[Connection]:
    """A connection's URL is never given out."""
    return Connection.objects.defer("url")


@router.post("", response={201: ConnectionOut})
def create_connection(request: HttpRequest, body: ConnectionIn) -> Status[Connection]:
    """For admins."""
    gate.require_admin(request)
    return Status(201, _save(Connection(**body.model_dump())))


@router.patch("/{int:id}", response=ConnectionOut)
def change_connection(request: HttpRequest, id: Path[Id], body: ConnectionChange) -> Connection:
    """For admins."""
    gate.require_admin(request)
    connection = get_object_or_404(Connection, pk=id)
    for key, value in body.model_dump(exclude_none=True).items():
        setattr(connection, key, value)
    return _save(connection)


@router.delete("/{int:id}", response={204: None})
def delete_connection(request: HttpRequest, id: Path[Id]) -> Status[None]:
    """For admins. Answers 409 while a dataset is in it."""
    gate.require_admin(request)
    try:
        get_object_or_404(Connection, pk=id).delete()
    except ProtectedError as error:
        names = ", ".join(sorted(map(str, error.protected_objects)))
        raise HttpError(409, f"These datasets are in it: {names}. Delete them first.") from None
    return Status(204, None)


@router.post("/{int:id}/test", response=Probed)
def test_connection(request: HttpRequest, id: Path[Id]) -> Probed:
    """For admins. It changes nothing at the other end."""
    gate.require_admin(request)
    fault = looking.test(get_object_or_404(Connection, pk=id))
    return Probed(works=not fault, error=fault)


@router.get("/{int:id}/contents", response=looking.Contents)
def list_contents(
    request: HttpRequest, id: Path[Id], folder: Text = "", start: Text = ""
) -> looking.Contents:
    """For editors: its tables, or what is right in a folder of it. `start` narrows the names."""
    gate.require(request.user, gate.Role.EDITOR)
    return looking.contents(get_object_or_404(Connection, pk=id), folder, start)
