from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils import timezone

from mrweb.accounts.models import SignInAttempt, Token, User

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
        refusal = ""
        # A reset forgets the guesses at one name, and so can't help where others fill the limit.
        if attempts.filter(address=address).count() > TRIES_FROM_AN_ADDRESS:
            refusal = "from your address. Wait 15 minutes, or ask an admin for a sign-in link."
        elif (
            own.count() > TRIES_AT_A_NAME_FROM_AN_ADDRESS
            or attempts.filter(username=name).count() > TRIES_AT_A_NAME
        ):
            refusal = "for this name. Wait 15 minutes, or ask an admin to reset your password."
        if refusal:
            attempt.delete()
            raise ValidationError(f"Too many wrong passwords {refusal}", code="too_many")
        cleaned = super().clean()
        own.delete()
        return cleaned


class TokenForm(forms.Form):
    name = forms.CharField(
        label="Token name",
        max_length=100,
        widget=forms.TextInput({"placeholder": "Nightly import"}),
    )
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[("", "Never"), *((days, f"In {days} days") for days in (7, 30, 90, 365))],
        coerce=int,
        required=False,
    )
    read_only = forms.BooleanField(label="Read-only", required=False)

    def __init__(self, user: User, data: QueryDict | None = None) -> None:
        super().__init__(data)
        self.user = user

    def clean_name(self) -> str:
        """A form that is sent twice thus makes one token."""
        name: str = self.cleaned_data["name"]
        if self.user.tokens.filter(name=name).exists():
            raise ValidationError("You have a token of this name. Revoke it, or choose another.")
        return name

    def issue(self) -> str:
        given = self.cleaned_data
        end = timezone.now() + timedelta(days=given["days"]) if given["days"] else None
        return Token.issue(self.user, given["name"], expires_at=end, read_only=given["read_only"])
