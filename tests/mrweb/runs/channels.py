"""A webhook and a mail server on 127.0.0.1, for alerts to arrive at."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.mrweb.servers import free_port

SECRET = "s3cr3t-t0ken"


class Webhook(ThreadingHTTPServer):
    """Answers with `status` once `open` is set, and keeps what it accepted in `got`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        self.status, self.calls, self.got, self.open = 200, 0, [], threading.Event()
        self.open.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def titles(self):
        return [message["title"] for message in self.got]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls += 1
        self.server.open.wait()
        if (status := self.server.status) == 200:
            self.server.got.append(body)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(f"You asked for {self.path}".encode())

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self):
        self.port, self.got = free_port(), []
        addresses = "from=mrweb@example.org&to=team@example.org"
        self.url = f"mailto://127.0.0.1:{self.port}?{addresses}"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.got.append((envelope.rcpt_tos, message))
        return "250 OK"

    @contextmanager
    def up(self):
        server = Controller(self, "127.0.0.1", self.port, server_hostname="tests", ready_timeout=60)
        server.start()
        try:
            yield
        finally:
            server.stop()
