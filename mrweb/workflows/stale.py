"""Refusing a stale save: one made from an earlier state, which would undo what was saved since."""

import hashlib
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.html import format_html
from ninja.errors import HttpError

STALE_FORM = (
    "Nothing was saved: this {} was changed elsewhere since you opened it, and saving would undo "
    'that. What you typed is still below. <a href="" target="_blank">Open the current version</a>, '
    "and make your changes there."
)


class StaleSave(HttpError):
    def __init__(self) -> None:
        super().__init__(409, "This workflow was changed elsewhere since you loaded it.")


class FreshForm(forms.ModelForm[Any]):
    """A form that is valid only while its row is as it was when the form was opened.

    A form sends every field back, changed or not. Validate and save it in one transaction.
    """

    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk and not self.is_bound:
            self.initial["seen"] = self._digest(self.instance)

    def shown_rows(self, row: Any) -> list[models.Model]:
        """The rows whose fields the page sends back."""
        return [row]

    def _digest(self, row: models.Model) -> str:
        values = [forms.model_to_dict(each) for each in self.shown_rows(row)]
        return hashlib.sha256(repr(values).encode()).hexdigest()

    def clean(self) -> None:
        if seen := self.cleaned_data.get("seen"):
            row = (
                type(self.instance).objects.select_for_update().filter(pk=self.instance.pk).first()
            )
            if row is None or self._digest(row) != seen:
                raise ValidationError(format_html(STALE_FORM, self.instance._meta.verbose_name))
        super().clean()
