"""Ways back in, for whoever can run commands on the server."""

import getpass
import sys
from pathlib import Path

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from engine import nearest
from mrweb import storage
from mrweb.accounts.models import SignInLink, User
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


def make_admin(name: str) -> None:
    user = _find(name, active=False)
    user.is_active = user.is_staff = user.is_superuser = True
    user.save()


def sign_in_link(name: str, port: int | None) -> str:
    user = _find(name)
    last = Path(settings.DATA_DIR, storage.ADDRESS)
    if settings.PUBLIC_URL or port:
        address = settings.PUBLIC_URL or f"http://127.0.0.1:{port}"
    elif last.exists():
        address = last.read_text()
    else:
        raise LaunchError("No server has started on this data folder. Start one, or give --port.")
    return address + SignInLink.issue(user)


def _find(name: str, *, active: bool = True) -> User:
    database.require_current()
    user = User.objects.filter(username=name).first()
    if user is None:
        known = list(User.objects.values_list("username", flat=True))
        raise LaunchError(f"There is no user named {name}.{nearest(name, known)}")
    if active and not user.is_active:
        raise LaunchError(f"{name} is inactive, and can't sign in. An admin can tick Active.")
    return user


def _ask_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass("New password: ")
    if password != getpass.getpass("Again: "):
        raise LaunchError("The two passwords differ. Nothing was changed.")
    return password
