"""A real S3 server on loopback, and a proxy before it that can be made to misbehave."""

import contextlib
import http.client
import http.server
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import botocore.config
import botocore.exceptions
import botocore.session

from engine import Tethered
from tests.mrweb.servers import wait_for

KEY, SECRET = "AKIATESTS", "s3cr3t/with+marks"
BUCKET = "lake"
PORTS = [
    f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]
SOCKETS = ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"


class SeaweedFS:
    """It starts in the background. Call `ready` before using it."""

    def __init__(self, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="mrweb-s3-", dir=parent))
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identities = [{"name": "tests", "credentials": credentials, "actions": ["Admin"]}]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        with contextlib.ExitStack() as stack:
            held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in PORTS]
            ports = {flag: each.getsockname()[1] for flag, each in zip(PORTS, held, strict=True)}
        self.port, self._ports = ports["-s3.port"], ports.values()
        self.url = f"http://127.0.0.1:{self.port}"
        options = (
            "-dir=. -ip=127.0.0.1 -master.peers=none -master.telemetry=false -volume.max=50 "
            "-master.volumeSizeLimitMB=2000 -volume.minFreeSpace=0 -s3 -s3.config=s3.json "
            f"-s3.port.iceberg=0 {' '.join(SOCKETS)}"
        )
        self._process = Tethered(
            ["weed", "server", *options.split(), *(f"{f}={port}" for f, port in ports.items())],
            signal.SIGKILL,
            cwd=self.folder,
            env={"PATH": os.environ["PATH"]},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.url,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=botocore.config.Config(
                retries={"total_max_attempts": 1}, request_checksum_calculation="when_required"
            ),
        )

    def ready(self):
        wait_for(self._takes_objects)
        return self

    def _takes_objects(self):
        assert self._process.poll() is None, "SeaweedFS ended as it started"
        with contextlib.suppress(
            botocore.exceptions.BotoCoreError, self.client.exceptions.ClientError
        ):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            # A new server takes one object, and then none for 15 seconds.
            return [self.client.put_object(Bucket=BUCKET, Key=key, Body=b"x") for key in "abc"]
        return None

    def new_prefix(self):
        return Prefix(self)

    def stop(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)
        remove_sockets(self._ports)


def remove_sockets(ports):
    for port in ports:
        for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            left.unlink()


class Prefix(http.server.ThreadingHTTPServer):
    """`fault` is called with each request. It may give "throttle", "drop" or "cut"."""

    daemon_threads, request_queue_size = True, 64

    def __init__(self, store):
        super().__init__(("127.0.0.1", 0), _Forwarding)
        self.store, self.prefix = store, secrets.token_hex(4)
        self.address = f"s3://{BUCKET}/{self.prefix}"
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.url = f"s3://{KEY}:{SECRET}@{BUCKET}/{self.prefix}?endpoint={self.endpoint}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "2",
        }
        self.fault = lambda request: None
        #: Of the objects that were read through it.
        self.bytes_sent = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client may hang up."""

    def put(self, files):
        def one(name):
            data = files[name].encode() if isinstance(files[name], str) else files[name]
            self.store.client.put_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}", Body=data)

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(one, files))

    def files(self):
        client, prefix = self.store.client, f"{self.prefix}/"
        listed = client.list_objects_v2(Bucket=BUCKET, Prefix=prefix).get("Contents", ())
        return {
            key.removeprefix(prefix): client.get_object(Bucket=BUCKET, Key=key)["Body"].read()
            for key in (each["Key"] for each in listed)
        }


class _Forwarding(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        first, _, last = self.headers.get("Range", "bytes=0--1")[6:].partition("-")
        self.start, self.size = int(first), int(last) + 1 - int(first)
        fault = self.server.fault(self)
        if fault == "drop":
            self.close_connection = True
            return
        if fault == "throttle":
            status, headers, data = 503, [("Content-Length", len(_SLOW_DOWN))], _SLOW_DOWN
        else:
            status, headers, data = self._asked(body)
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = fault == "cut"
        self.server.bytes_sent += len(data) if self.size else 0
        if self.command != "HEAD":
            self.wfile.write(data[: len(data) // 2] if fault == "cut" else data)

    def _asked(self, body):
        onward = {name: value for name, value in self.headers.items() if name != "Expect"}
        connection = http.client.HTTPConnection("127.0.0.1", self.server.store.port)
        with contextlib.closing(connection):
            connection.request(self.command, self.path, body, onward)
            answer = connection.getresponse()
            data, headers = answer.read(), dict(answer.getheaders())
        headers.pop("Transfer-Encoding", None)
        headers.setdefault("Content-Length", len(data))
        return answer.status, headers.items(), data

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _forward

    def log_message(self, *_):
        pass
