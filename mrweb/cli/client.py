"""Calling a server's API."""

import http.client
import json
import os
import urllib.error
import urllib.request
from typing import Any

from engine import WorkflowError
from mrweb.cli import display

TOKEN = "MRWEB_TOKEN"
_SECONDS = 300


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """The token goes only to the address that the user gave."""

    def redirect_request(self, *arguments: object) -> None:
        return None


def call(server: str, operation: str, body: object = None) -> Any:
    if not (token := os.environ.get(TOKEN, "").strip()):
        raise WorkflowError(f"Set {TOKEN} to a token from your account page on the server.")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    try:
        request = urllib.request.Request(f"{server}/api/v1/{operation}", data, headers)
        with urllib.request.build_opener(_NoRedirects).open(request, timeout=_SECONDS) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        try:
            reason = json.load(error)["detail"]
        except (ValueError, LookupError, TypeError):
            raise WorkflowError(f"{server} answered {error.code}. Check --server.") from None
        reason = f"The server refused the token in {TOKEN}." if error.code == 401 else reason
        raise WorkflowError(display.harmless(f"{reason}\nNothing was changed.")) from None
    except (OSError, http.client.HTTPException) as error:
        raise WorkflowError(f"{server} gave no answer: {getattr(error, 'reason', error)}") from None
    except ValueError:
        raise WorkflowError(f"Check --server and {TOKEN}: no mrweb server answered.") from None
