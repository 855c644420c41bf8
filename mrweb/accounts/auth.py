"""The two ways into the API."""

from django.http import HttpRequest
from ninja import security

from mrweb.accounts import gate
from mrweb.accounts.models import Token, User


def _admit(request: HttpRequest, user: User) -> User:
    gate.require(user, gate.default_role(request))
    request.user = user
    return user


class TokenAuth(security.HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        found = Token.find(token)
        if found is None:
            return None
        found.note_use()
        return _admit(request, found.user)


class SessionAuth(security.SessionAuth):
    def __call__(self, request: HttpRequest) -> object:
        # Without this a script with a wrong token would be told of CSRF, not of its token.
        return super().__call__(request) if request.user.is_authenticated else None

    def authenticate(self, request: HttpRequest, key: str | None) -> User:
        return _admit(request, gate.user_of(request))
