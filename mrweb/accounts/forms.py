from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.utils import timezone

from mrweb.accounts.models import SignInAttempt, Token

WINDOW = timedelta(minutes=15)
TRIES_AT_A_NAME_FROM_AN_ADDRESS = 5
TRIES_AT_A_NAME = 50
TRIES_FROM_AN_ADDRESS = 50


class SignInForm(AuthenticationForm):
    """Limits guesses. The tightest limit is for a name and an address together, so that a
    stranger's five guesses don't lock the owner out."""

    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That name and password don't match.",
    }

    def clean(self) -> dict[str, Any]:
        if self.errors or self.request is None:
            return self.cleaned_data
        name, address = self.cleaned_data["username"], self.request.META.get("REMOTE_ADDR", "")[:64]
        attempts = SignInAttempt.objects
        attempts.filter(created_at__lt=timezone.now() - WINDOW).delete()
        # Recorded before it is counted, so that guesses sent at once can't slip past the limit.
        attempt = attempts.create(username=name, address=address)
        own = attempts.filter(username=name, address=address)
        if (
            own.count() > TRIES_AT_A_NAME_FROM_AN_ADDRESS
            or attempts.filter(username=name).count() > TRIES_AT_A_NAME
            or attempts.filter(address=address).count() > TRIES_FROM_AN_ADDRESS
        ):
            attempt.delete()
            raise ValidationError(
                "Too many wrong passwords. Wait 15 minutes, or ask an admin to reset yours.",
                code="too_many",
            )
        cleaned = super().clean()
        own.delete()
        return cleaned


class TokenForm(forms.ModelForm[Token]):
    class Meta:
        model = Token
        fields = ["name"]
        labels = {"name": "Token name"}
        widgets = {"name": forms.TextInput({"placeholder": "Nightly import"})}
