"""Drives a stock Firefox over WebDriver BiDi. Playwright needs its own build, or a very new one."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from tests.mrweb.servers import wait_for

# It talks to the test's server, by its address, and to nothing else.
PREFERENCES = 'user_pref("network.dns.disabled", true); user_pref("network.proxy.type", 0);'


@contextmanager
def running(folder):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Firefox.")
    (folder / "user.js").write_text(PREFERENCES)
    log = folder / "firefox.log"
    command = [program, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | {"HOME": str(folder)}
        )
    try:
        wait_for(lambda: "ws://" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        with connect(re.search(r"ws://\S+", log.read_text())[0] + "/session", proxy=None) as socket:
            yield Tab(socket)
    finally:
        process.terminate()
        process.wait()


class Tab:
    def __init__(self, socket):
        self._socket = socket
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        return json.loads(self._socket.recv(120)).get("result", {})

    def _do(self, method, **params):
        return self._send(method, context=self._context, **params)

    def _result(self, script):
        """Empty while the page is being left."""
        options = {"target": {"context": self._context}, "awaitPromise": False}
        return self._send("script.evaluate", expression=script, **options).get("result", {})

    def evaluate(self, script):
        return self._result(script).get("value", "")

    def open(self, url):
        assert self._do("browsingContext.navigate", url=url, wait="complete")

    def back(self):
        self._do("browsingContext.traverseHistory", delta=-1)

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.innerText")

    def click(self, selector):
        script = f"document.querySelector({json.dumps(selector)})"
        element = {"sharedId": wait_for(lambda: self._result(script).get("sharedId"))}
        origin = {"type": "element", "element": element}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._act("pointer", move, *({"type": f"pointer{w}", "button": 0} for w in ("Down", "Up")))

    def type(self, keys):
        self._act("key", *({"type": f"key{w}", "value": k} for k in keys for w in ("Down", "Up")))

    def _act(self, device, *actions):
        self._do(
            "input.performActions", actions=[{"type": device, "id": device, "actions": actions}]
        )
