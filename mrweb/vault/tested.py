"""The admin's page for a thing that has a secret URL, with a button to save and test it."""

from typing import Any, TypeVar

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest, HttpResponse

M = TypeVar("M", bound=Model)
_SAVED = "mrweb.saved"


class TestedAdmin(admin.ModelAdmin[M]):
    """Its model's submit_line.html has the button."""

    search_fields = ["name"]

    def test_and_tell(self, request: HttpRequest, saved: M) -> None:
        raise NotImplementedError

    @admin.display(description="URL")
    def state(self, row: Any) -> str:
        return "Set" if row.url else "Lost, as the secret key has changed. Enter it again."

    def save_model(self, request: HttpRequest, obj: M, form: Any, change: bool) -> None:
        obj.save()
        request.META[_SAVED] = obj

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Tests after Django's transaction, which on SQLite would hold up the whole server."""
        response = super().changeform_view(request, *args, **kwargs)
        if "_test" in request.POST and _SAVED in request.META:
            self.test_and_tell(request, request.META[_SAVED])
        return response
