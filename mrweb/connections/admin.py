from django.contrib import admin
from django.http import HttpRequest

from mrweb.connections import views
from mrweb.connections.models import Connection
from mrweb.vault.tested import TestedAdmin


@admin.register(Connection)
class ConnectionAdmin(TestedAdmin[Connection]):
    list_display = ["name", "kind", "root", "writable", "state"]
    list_filter = ["kind", "writable"]
    fields = ["name", "url", "writable", "write_prefix"]

    def test_and_tell(self, request: HttpRequest, saved: Connection) -> None:
        views.test_and_tell(request, saved)

    def get_readonly_fields(self, request: HttpRequest, obj: Connection | None = None) -> list[str]:
        return ["name"] if obj else []
