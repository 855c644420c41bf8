"""`mrweb serve`, once Django is set up."""

import shutil
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction

from mrweb import storage
from mrweb.accounts.models import Role, SignInLink, User
from mrweb.launcher import database, listening, locks
from mrweb.launcher.children import Child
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
    tempfile.tempdir = str(data / storage.TEMPORARY)  # /tmp may be memory
    with ExitStack() as stack:
        stack.enter_context(locks.using(data, if_alone=_sweep))
        sockets = listening.listen(host, port)
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        shown = f"[{shown}]" if ":" in shown else shown
        address = settings.PUBLIC_URL or f"http://{shown}:{sockets[0].getsockname()[1]}"
        with locks.starting(data):
            database.migrate(backup=backup)
            _seed()
            (data / storage.ADDRESS).write_text(address)
        if worker:
            children.append(Child("The worker", [sys.executable, "-P", "-m", "mrweb", "worker"]))
            stack.callback(children[-1].stop)
        keeping = threading.Thread(target=keeper.keep, args=(stop,), daemon=True)
        keeping.start()
        stack.enter_context(listening.answering(application, sockets))
        _greet(address)
        connection.close()
        while not stop.wait(0.5):
            for child in children:
                child.revive()
        keeping.join(keeper.STOP_SECONDS)


def _sweep() -> None:
    """Removes the uploads that a killed server left half done."""
    folder = Path(settings.DATA_DIR, storage.TEMPORARY)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)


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
