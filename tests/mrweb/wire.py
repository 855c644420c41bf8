"""HTTP by hand, for what a client library would hide."""

import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

FORM = {"Content-Type": "multipart/form-data; boundary=cut"}
END = b"\r\n--cut--\r\n"


def part(name):
    return (
        f'--cut\r\nContent-Disposition: form-data; name="files"; filename="{name}"\r\n\r\n'.encode()
    )


def head(method, path, headers):
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost"]
    return "\r\n".join([*lines, *(f"{k}: {v}" for k, v in headers.items()), "", ""]).encode()


def connect(url):
    """With a small window, so that a client that doesn't read soon holds up its download."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
    connection.settimeout(120)
    connection.connect(("127.0.0.1", urlsplit(url).port))
    return connection


def begin(url, method, path, headers, body=b""):
    connection = connect(url)
    connection.sendall(head(method, path, headers) + body)
    return connection


def answer(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response


def rest(connection):
    return b"".join(iter(lambda: connection.recv(2**16), b""))
