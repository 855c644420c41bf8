"""Text that the database holds encrypted, and that no form shows again."""

import base64
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django import forms
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

from mrweb import storage


def _cipher() -> Fernet:
    """Keyed by the data folder and never by MRWEB_SECRET_KEY, so a backup opens by itself."""
    secret = storage.secret_key(settings.DATA_DIR)
    key = salted_hmac("mrweb.vault", "", secret, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


class WriteOnlyField(forms.CharField):
    """Always shown empty. Once there is a value, it may be left so."""

    def prepare_value(self, value: object) -> str:
        return ""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")  # a browser adds the \r

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        self.required = self.required and not form.initial.get(field_name)
        return super().get_bound_field(form, field_name)


class EncryptedField(models.TextField):
    """Plain text in Python. It can't be searched, and is empty if another key encrypted it."""

    def get_prep_value(self, value: str) -> str:
        return _cipher().encrypt(value.encode()).decode()

    def from_db_value(self, value: str | None, *_: object) -> str:
        try:
            return _cipher().decrypt(value or "").decode()  # an outer join gives None
        except InvalidToken:
            return ""

    def formfield(self, *args: Any, **options: Any) -> Any:
        # A browser may send what it spell-checks to a service.
        widget = forms.Textarea({"rows": 3, "autocomplete": "off", "spellcheck": "false"})
        options.update(form_class=WriteOnlyField, widget=widget)
        return super().formfield(*args, **options)

    def save_form_data(self, instance: models.Model, data: str) -> None:
        if data:
            super().save_form_data(instance, data)
