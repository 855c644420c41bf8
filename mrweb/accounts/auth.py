"""The two ways into the API."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from ninja import security

from mrweb.accounts import gate
from mrweb.accounts.models import Token, User


class TokenAuth(security.HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        found = Token.find(token)
        if found is None:
            return None
        found.note_use()
        role = gate.default_role(request)
        if found.read_only and role > gate.Role.VIEWER:
            raise PermissionDenied("This token is read-only. Make another on your account page.")
        gate.require(found.user, role)
        request.user = found.user
        return found.user


class SessionAuth(security.SessionAuth):
    def __call__(self, request: HttpRequest) -> object:
        """The CSRF check comes last: it reads the body, and would mislead about a wrong token."""
        if not request.user.is_authenticated:
            return None
        gate.require(request.user, gate.default_role(request))
        return super().__call__(request)
