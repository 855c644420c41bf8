"""Ways back in, for whoever can run commands on the server."""

import getpass
import sys

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from engine.errors import nearest
from mrweb.accounts.models import SignInAttempt, SignInLink, User
from mrweb.launcher import database
from mrweb.launcher.errors import LaunchError


def reset_password(name: str) -> None:
    user = _find(name)
    password = _ask_password()
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise LaunchError(" ".join(error.messages)) from None
    user.set_password(password)
    user.save(update_fields=["password"])
    SignInAttempt.objects.filter(username=name).delete()


def sign_in_link(name: str, local_address: str) -> str:
    return str(settings.PUBLIC_URL or local_address) + SignInLink.issue(_find(name))


def _find(name: str) -> User:
    database.require_current()
    active = User.objects.filter(is_active=True)
    if user := active.filter(username=name).first():
        return user
    known = list(active.values_list("username", flat=True))
    raise LaunchError(f"There is no active user named {name}.{nearest(name, known)}")


def _ask_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass("New password: ")
    if password != getpass.getpass("Again: "):
        raise LaunchError("The two passwords differ. Nothing was changed.")
    return password
