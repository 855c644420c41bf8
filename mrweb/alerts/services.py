"""All that touches Apprise, which is imported only when it is needed, as that takes half a second.

A URL holds a password or a token. So what Apprise and the services say, which may quote it, is
never passed on, and the settings keep it out of the log.
"""

import re
import threading
from http import HTTPStatus
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apprise import AppriseAsset, NotifyBase

#: Apprise waits 4 s for an answer. A slower service would get the alert again with each retry.
ANSWER_SECONDS = 30
SEND_SECONDS = 120
UNKNOWN_URL = (
    "Apprise can't read this URL. Give one such as mailtos://user:password@example.org, "
    "slack://A/B/C or, for a webhook at https://host/path, jsons://host/path. In a password, "
    "write marks such as / and @ as %2F and %40."
)
# Each channel sends from its own thread, and Apprise's modules import each other in circles.
_loading = threading.Lock()


class NotSent(Exception):
    """Says why, in words that anyone may see."""


def name_of(url: str) -> str:
    return str(_service(url).service_name)


def send(url: str, title: str, text: str, link: str, tone: str) -> None:
    """`title` and `text` must hold no markup: see `wording.plain`."""
    service = _service(url)
    from apprise import Apprise, NotifyFormat

    service.socket_connect_timeout = max(service.socket_connect_timeout, ANSWER_SECONDS)
    service.socket_read_timeout = max(service.socket_read_timeout, ANSWER_SECONDS)
    body, body_format = f"{text}\n\n{link}", NotifyFormat.TEXT
    if service.resolve_format(body_format) == NotifyFormat.MARKDOWN:
        # As for Teams. Apprise would put backslashes into the link.
        body = "\n\n".join([*text.splitlines(), f"[{link}]({link})"])
        body_format = NotifyFormat.MARKDOWN
    try:
        with Apprise(service, asset=service.asset).notify(
            body, title, notify_type=tone, body_format=body_format
        ) as result:
            said = None if result else " ".join(entry.message for entry in result.logs())
    except Exception:
        said = ""
    if said is not None:
        raise NotSent(_reason(said))


def _service(url: str) -> "NotifyBase":
    if not url:
        raise NotSent("Its URL is lost, as the secret key has changed. An admin must enter it.")
    if len(url.split()) > 1:
        raise NotSent("Give one URL, with any space as %20. Make a channel for each.")
    with _loading:
        from apprise import Apprise

        try:
            service = Apprise.instantiate(url.strip(), asset=_asset())
        except Exception:
            service = None
    if service is None:
        raise NotSent(UNKNOWN_URL)
    return service


def _asset() -> "AppriseAsset":
    from apprise import AppriseAsset

    return AppriseAsset(
        app_id="mrweb",
        app_desc="mrweb",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,  # to an address that no admin entered
        service_timeout=SEND_SECONDS,
    )


def _reason(said: str) -> str:
    if found := re.search(r"error=(\d{3})\b", said):
        phrases = {str(status.value): f" ({status.phrase})" for status in HTTPStatus}
        return f"The service answered {found[1]}{phrases.get(found[1], '')}."
    if "submitting email" in said:
        return "The mail server could not be reached, or refused the sign-in or the encryption."
    if "connection error" in said.lower():
        return "The service could not be reached, or didn't answer in time."
    return "The service didn't take the message. An admin should check the channel's URL."
