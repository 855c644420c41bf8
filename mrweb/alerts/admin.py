from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from mrweb.alerts import sending, views
from mrweb.alerts.models import Channel
from mrweb.vault.tested import TestedAdmin


@admin.register(Channel)
class ChannelAdmin(TestedAdmin[Channel]):
    list_display = ["name", "service", "state"]
    list_filter = ["service"]

    def test_and_tell(self, request: HttpRequest, saved: Channel) -> None:
        views.test_and_tell(request, saved)

    def save_model(self, request: HttpRequest, obj: Channel, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        sending.send_again(obj.alerts.all())
