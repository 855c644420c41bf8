"""Real `mrweb serve` processes for tests."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parents[2]
MRWEB = (sys.executable, "-P", "-m", "mrweb")
PASSWORD = "correct horse battery"
ROLES = {
    "viewer": {"role": 1},
    "editor": {"role": 2},
    "coder": {"role": 3},
    "staff_editor": {"role": 2, "is_staff": True},
    "admin": {"role": 3, "is_staff": True, "is_superuser": True},
}
_MAKE_KEYS = f"""
from django.test import Client
from mrweb.accounts.models import Token, User
for name, fields in {ROLES}.items():
    user, _ = User.objects.get_or_create(username=name, defaults=fields)
    client = Client()
    client.force_login(user)
    print(name, Token.issue(user, "tests"), client.session.session_key)
"""


def wait_for(condition, seconds=120, what=None):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what or condition}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def clean_environment(**more):
    """This process's environment without its own mrweb settings."""
    ours = ("MRWEB_", "DJANGO_", "REDIS_URL", "DATABASE_URL")
    return {k: v for k, v in os.environ.items() if not k.startswith(ours)} | more


class Browser(requests.Session):
    """A session that takes paths, and fills in forms."""

    def __init__(self, url):
        super().__init__()
        self.url = url
        self.trust_env = False

    def request(self, method, url, *args, **kwargs):
        kwargs.setdefault("timeout", 120)
        return super().request(method, url if "://" in url else self.url + url, *args, **kwargs)

    def submit(self, url, form):
        return self.post(url, form | {"csrfmiddlewaretoken": self.cookies["mrweb_csrf"]})

    def follow(self, link):
        """Opens a sign-in link, and presses its button."""
        self.get(link)
        return self.submit(link, {})


class Api(Browser):
    def __init__(self, url, token):
        super().__init__(url)
        self.headers["Authorization"] = f"Bearer {token}"

    def ended(self, run):
        """Waits for a run, and returns its JSON."""
        url = f"/api/v1/runs/{run['id']}"
        wait_for(lambda: self.get(url).json()["status"] not in ("queued", "running"))
        return self.get(url).json()

    def run(self, workflow):
        """Runs a workflow, given by id, to its success."""
        response = self.post("/api/v1/runs", json={"workflow": workflow})
        assert response.status_code == 201, response.text
        run = self.ended(response.json())
        assert run["status"] == "succeeded", run
        return run


class Server:
    def __init__(self, data, env=None, arguments=(), program=MRWEB):
        self.data = Path(data)
        self.env = clean_environment(MRWEB_DATA=str(data), **(env or {}))
        self._command = [*program, "serve", "--port", "0", *arguments]
        self._log = self.data.with_name(f"{self.data.name}.log")
        self._keys = None

    def __enter__(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                self._command,
                env=self.env,
                cwd=self.data.parent,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_for(lambda: "Ctrl-C" in self.log() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log()
        except BaseException:
            self.process.kill()
            raise
        self.url = re.search(r"running at (\S+),", self.log())[1]
        link = re.search(r"\S+/link/\S+", self.log())
        self.link = link and link[0]
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, number=signal.SIGINT):
        """Signals the process group, as a terminal does. Returns the exit status."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)
        return self.process.wait(60)

    def log(self):
        return self._log.read_text()

    def shell(self, code):
        """Runs Python with Django set up on this server's data, and returns what it printed."""
        command = [sys.executable, ROOT / "manage.py", "shell", "--no-imports", "-c", code]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def keys(self, role):
        """The token and session key of the user named after a role."""
        if self._keys is None:
            lines = map(str.split, self.shell(_MAKE_KEYS).splitlines())
            self._keys = {name: keys for name, *keys in lines}
        return self._keys[role]

    def forget_keys(self):
        self._keys = None

    def api(self, role="admin"):
        return Api(self.url, self.keys(role)[0])

    def upload(self, name, files):
        """Makes a dataset of {file name: text, bytes or Path}, and returns its JSON."""
        with ExitStack() as stack:
            parts = [
                ("files", (n, stack.enter_context(c.open("rb")) if isinstance(c, Path) else c))
                for n, c in files.items()
            ]
            response = self.api().post("/api/v1/datasets", data={"name": name}, files=parts)
        assert response.status_code == 201, response.text
        return response.json()
