"""The one place that decides who may do what."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from engine import edit, expand
from mrweb.accounts.models import Role as Role
from mrweb.accounts.models import User

Anyone = AbstractBaseUser | AnonymousUser | None
Document = Mapping[str, Any]
View = TypeVar("View", bound=Callable[..., Any])

_REFUSALS = {
    Role.VIEWER: "Sign in first.",
    Role.EDITOR: "Viewers can't change or run anything. Ask an admin to make you an editor.",
    Role.CODER: "This needs the permission to write code. Ask an admin for it.",
}


def allows(user: Anyone, role: Role) -> bool:
    return isinstance(user, User) and user.has_role(role)


def require(user: Anyone, role: Role) -> None:
    if not allows(user, role):
        raise PermissionDenied(_REFUSALS[role])


def user_of(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise PermissionDenied(_REFUSALS[Role.VIEWER])
    return request.user


def require_admin(request: HttpRequest) -> None:
    if not user_of(request).is_superuser:
        raise PermissionDenied("Only an admin may do this. Ask one.")


def default_role(request: HttpRequest) -> Role:
    """Reading takes a viewer and anything else an editor, so a new URL starts out closed."""
    return Role.VIEWER if request.method in ("GET", "HEAD", "OPTIONS") else Role.EDITOR


def needs(role: Role) -> Callable[[View], View]:
    """Replaces the default role of a page, for every method."""

    def mark(view: View) -> View:
        view.needed_role = role  # type: ignore[attr-defined]
        return view

    return mark


def check_code(user: Anyone, before: Document | Sequence[Document] | None, after: Document) -> None:
    """Refuses code steps of `after` that aren't in `before`, unless the user may write code.

    Moving, copying and removing a saved code step adds no code, and is open to any editor.
    A chain's arguments can change its code steps, so those count as each use expands them.
    """
    if allows(user, Role.CODER):
        return
    saved_documents = [before] if isinstance(before, Mapping) else before or []
    saved = {
        _spelling(*step)
        for document in saved_documents
        for step in edit.code_steps(expand(document).document)
    }
    expansion = expand(after)
    if expansion.is_cut and edit.code_steps(after):
        raise PermissionDenied("These chains are too large to tell what code they run. Use fewer.")
    for kind, settings in edit.code_steps(expansion.document):
        if _spelling(kind, settings) not in saved:
            raise PermissionDenied(
                f"A {kind} step is code that runs on the server, and you may not add or change "
                "one. Ask an admin for the permission to write code."
            )


def _spelling(kind: str, settings: object) -> str:
    """The order of a step's settings means nothing; the order inside one, as in `columns`, does."""
    if isinstance(settings, Mapping):
        settings = {key: settings[key] for key in sorted(settings, key=str)}
    return json.dumps([kind, settings], default=str)
