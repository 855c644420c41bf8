from typing import Any

from django.contrib import admin
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse

from mrweb.alerts import sending, views
from mrweb.alerts.models import Channel

_SAVED = "mrweb.saved_channel"


@admin.register(Channel)
class ChannelAdmin(admin.ModelAdmin[Channel]):
    list_display = ["name", "service", "state"]
    list_filter = ["service"]
    search_fields = ["name"]

    @admin.display(description="URL")
    def state(self, channel: Channel) -> str:
        return "Set" if channel.url else "Lost, as the secret key has changed. Enter it again."

    def save_model(
        self, request: HttpRequest, obj: Channel, form: ModelForm[Channel], change: bool
    ) -> None:
        obj.save()
        sending.send_again(obj.alerts.all())
        request.META[_SAVED] = obj

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Tests after Django's transaction, which on SQLite would hold up the whole server."""
        response = super().changeform_view(request, *args, **kwargs)
        if "_test" in request.POST and _SAVED in request.META:
            views.test_and_tell(request, request.META[_SAVED])
        return response
