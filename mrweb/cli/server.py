"""The commands of the web app. Django is imported only when one of them runs."""

import argparse
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mrweb.launcher.errors import LaunchError

Command = Callable[[argparse.Namespace], None]


def add_commands(subparsers: Any) -> None:
    def add(name: str, command: Command, summary: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = subparsers.add_parser(
            name, help=summary, description=summary
        )
        parser.add_argument(
            "--data", metavar="DIR", help="the data folder (default: MRWEB_DATA, or ./mrweb-data)"
        )
        parser.set_defaults(handler=functools.partial(_handle, command))
        return parser

    serve = add("serve", _serve, "start the web app, with a worker and a Redis of its own")
    serve.add_argument(
        "--port",
        type=port,
        default=8000,
        metavar="N",
        help="the port to listen on; 0 picks a free one (default: %(default)s)",
    )
    serve.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)"
    )
    serve.add_argument("--no-worker", action="store_true", help="leave runs to `mrweb worker`")
    serve.add_argument(
        "--no-backup", action="store_true", help="upgrade the database without copying it first"
    )
    worker = add("worker", _worker, "take queued runs, one at a time")
    worker.add_argument(
        "--check", action="store_true", help="only check that Redis has heard from a worker here"
    )
    backup = add("backup", _backup, "write the database, datasets and results to one tar file")
    backup.add_argument("file", metavar="FILE", type=Path, help="the file to create")
    restore = add("restore", _restore, "fill a new data folder from a backup")
    restore.add_argument("file", metavar="FILE", type=Path, help="a file from `mrweb backup`")
    password = add("password", _password, "set a user's password, typed or from standard input")
    password.add_argument("name", metavar="NAME", help="the user")
    link = add("link", _link, "print a link that signs a user in once")
    link.add_argument("name", metavar="NAME", help="the user")
    link.add_argument(
        "--port", type=port, metavar="N", help="the server's port (default: where it last listened)"
    )
    admin = add("admin", _admin, "make a user an active admin")
    admin.add_argument("name", metavar="NAME", help="the user")


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise ValueError
    return int(text)


def _handle(command: Command, args: argparse.Namespace) -> int:
    from django.core.exceptions import ImproperlyConfigured

    if args.data:
        os.environ["MRWEB_DATA"] = args.data
    try:
        command(args)
    except (LaunchError, ImproperlyConfigured) as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(f"{error.filename or 'mrweb'}: {error.strerror or error}.", file=sys.stderr)
        return 2
    return 0


def _set_up_django() -> None:
    import django
    from django.conf import settings

    os.environ["DJANGO_SETTINGS_MODULE"] = "mrweb.settings"
    django.setup()
    os.environ["MRWEB_DATA"] = str(settings.DATA_DIR)  # children may start in another folder


def _serve(args: argparse.Namespace) -> None:
    from mrweb import environment
    from mrweb.launcher import private_redis

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as in nohup
            signal.signal(number, lambda *_: stop.set())
    given = environment.read(os.environ)
    for hint in environment.doubts(os.environ, args.host):
        print(hint, file=sys.stderr)
    with ExitStack() as stack:
        children = []
        # Workers started elsewhere could not find a private Redis; they poll the database.
        if not given.REDIS_URL and not args.no_worker:
            if program := private_redis.find_program():
                child, os.environ["REDIS_URL"] = stack.enter_context(private_redis.running(program))
                children.append(child)
            else:
                print("There is no Redis here, so runs are taken straight from the database.")
        _set_up_django()
        from mrweb.launcher.serving import serve

        serve(
            args.host,
            args.port,
            children,
            stop,
            worker=not args.no_worker,
            backup=not args.no_backup,
        )


def _worker(args: argparse.Namespace) -> None:
    _set_up_django()
    from django.conf import settings

    from mrweb.launcher import database, locks
    from mrweb.operation.health import worker_is_alive_here
    from mrweb.runs.execution.worker import work

    if args.check:
        if not worker_is_alive_here():
            raise LaunchError("The Redis at REDIS_URL knows of no live worker on this machine.")
        return
    database.require_current()
    with locks.using(settings.DATA_DIR):
        work()


def _backup(args: argparse.Namespace) -> None:
    _set_up_django()
    from mrweb.launcher import backups

    backups.create(args.file)
    print(f"Wrote {args.file}. It holds secrets and password hashes: keep it private.")


def _restore(args: argparse.Namespace) -> None:
    _set_up_django()
    from mrweb.launcher import backups

    backups.restore(args.file)
    print(f"Restored. Start it with: mrweb serve --data {os.environ['MRWEB_DATA']}")


def _password(args: argparse.Namespace) -> None:
    _set_up_django()
    from mrweb.launcher import people

    people.reset_password(args.name)
    print(f"The password of {args.name} is set, and their browsers are signed out.")


def _link(args: argparse.Namespace) -> None:
    _set_up_django()
    from mrweb.launcher import people

    print(people.sign_in_link(args.name, args.port))


def _admin(args: argparse.Namespace) -> None:
    _set_up_django()
    from mrweb.launcher import people

    people.make_admin(args.name)
    print(f"{args.name} is an admin. If they have no password: mrweb link {args.name}")
