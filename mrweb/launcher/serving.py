"""`mrweb serve`, once Django is set up."""

import shutil
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from mrweb import storage
from mrweb.accounts.models import Role, SignInLink, User
from mrweb.launcher import database, locks
from mrweb.launcher.children import Child
from mrweb.launcher.errors import LaunchError
from mrweb.runs import keeper
from mrweb.workflows import examples
from mrweb.wsgi import application

FIRST_ADMIN = "admin"


def serve(
    host: str,
    port: int,
    children: list[Child],
    stop: threading.Event,
    *,
    worker: bool,
    backup: bool,
) -> None:
    """Serves until `stop` is set, restarting any of `children` that ends."""
    data = Path(settings.DATA_DIR)
    # waitress holds each request's body in a temporary file, and /tmp may be memory.
    tempfile.tempdir = str(data / storage.TEMPORARY)
    with ExitStack() as stack:
        stack.enter_context(locks.using(data, if_alone=_sweep))
        server, address = _listen(host, port)
        with locks.starting(data):
            database.migrate(backup=backup)
            _seed()
        if worker:
            children.append(Child("The worker", [sys.executable, "-P", "-m", "mrweb", "worker"]))
            stack.callback(children[-1].stop)
        threading.Thread(target=keeper.keep, args=(stop,), daemon=True).start()
        threading.Thread(target=server.run, daemon=True).start()
        _greet(settings.PUBLIC_URL or address)
        connection.close()
        while not stop.wait(0.5):
            for child in children:
                child.revive()


def _sweep() -> None:
    """Removes the uploads that a killed server left half done."""
    folder = Path(settings.DATA_DIR, storage.TEMPORARY)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)


def _listen(host: str, port: int) -> tuple[BaseWSGIServer | MultiSocketServer, str]:
    proxy: dict[str, Any] = {
        "trusted_proxy": "*",
        "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto",
    }
    try:
        server = create_server(
            application,
            host=host,
            port=port,
            ident="mrweb",
            threads=16,  # a download or a preview holds one for as long as it takes
            connection_limit=500,
            asyncore_use_poll=True,
            recv_bytes=2**20,
            max_request_body_size=settings.MAX_UPLOAD,
            **(proxy if settings.BEHIND_TLS else {}),
        )
    except (OSError, ValueError) as error:
        raise LaunchError(
            f"Can't listen on {host}:{port}: {getattr(error, 'strerror', None) or error}. "
            "Choose another --port or --host."
        ) from None
    if isinstance(server, MultiSocketServer):
        return server, f"http://{host}:{server.effective_listen[0][1]}"
    assert server.socket
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
    return server, f"http://{shown}:{server.socket.getsockname()[1]}"


@transaction.atomic
def _seed() -> None:
    if not User.objects.exists():
        examples.seed(User.objects.create_superuser(FIRST_ADMIN, role=Role.CODER))


def _greet(address: str) -> None:
    lines = [f"mrweb is running at {address}, with its data in {settings.DATA_DIR}."]
    admins = User.objects.filter(is_superuser=True, is_active=True).order_by("pk")
    # Once an admin can sign in by password, a link in the server's log is only a risk.
    if admins and not any(admin.has_usable_password() for admin in admins):
        link = address + SignInLink.issue(admins[0])
        lines += ["", f"Sign in as {admins[0]} with this link, which works once:", f"  {link}", ""]
    print(*lines, "Press Ctrl-C to stop.", sep="\n", flush=True)
