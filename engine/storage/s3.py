"""A client of S3 or of a compatible store, whose failures are worded for users.

Only `Store.of_this_machine` looks at the machine's own settings and credentials. A store that is
sent to another process takes its keys of that moment along, as that process has no environment.
"""

import contextlib
import functools
import os
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from engine.storage.errors import InputError, driver

#: A key's id, its secret and a session's token.
Keys = tuple[str, str, str | None]

_ADDRESS = re.compile(r"(?is)s3[an]?://([^/]*)/?(.*)")
_ATTEMPTS, _CONNECT_SECONDS, _READ_SECONDS = 6, 10, 30
_WRONG_KEYS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken")
#: Botocore's names for what it would take from files and variables.
_UNCONFIGURED = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
    "defaults_mode": (None, None, "legacy", None),
}
_making_a_client = threading.Lock()


def is_s3(path: object) -> bool:
    """Hadoop's s3a:// and s3n:// count too."""
    return isinstance(path, str) and bool(_ADDRESS.fullmatch(path))


def bucket_and_key(address: str) -> tuple[str, str]:
    found = _ADDRESS.fullmatch(address)
    if not found or not re.fullmatch(r"[A-Za-z0-9][\w.-]{1,254}", found[1], re.ASCII):
        raise InputError("an address in S3 starts with its bucket's name, as in s3://logs/2026/.")
    if not {".", ".."}.isdisjoint(found[2].split("/")):  # some stores would follow them
        raise InputError("an address in S3 can't hold . or .. between slashes. Write it in full.")
    return found[1], found[2]


class Refused(InputError):
    """The store's own answer."""

    status = 0


class _Route(NamedTuple):
    endpoint: str | None
    region: str
    attempts: int
    certificates: str | None
    proxies: tuple[tuple[str, str], ...]


class Store:
    """Not a dataclass, so that it can't be hashed into a key or written to the cache."""

    def __init__(self, route: _Route, keys: Keys | Callable[[], Keys | None] | None) -> None:
        self._route, self._keys = route, keys
        self.endpoint, self.attempts = route.endpoint, route.attempts

    @staticmethod
    def at(
        endpoint: str | None, region: str | None, keys: Keys | Callable[[], Keys | None] | None
    ) -> "Store":
        """Without keys, its requests are anonymous."""
        driver("botocore", "S3", "botocore")
        from botocore.utils import get_environ_proxies

        attempts = os.environ.get("AWS_MAX_ATTEMPTS", "")
        route = _Route(
            endpoint,
            region or "us-east-1",
            max(1, int(attempts)) if attempts.isdecimal() else _ATTEMPTS,
            os.environ.get("AWS_CA_BUNDLE"),
            tuple(get_environ_proxies(endpoint or "https://s3.amazonaws.com").items()),
        )
        return Store(route, keys)

    @staticmethod
    def of_this_machine(endpoint: str | None = None, region: str | None = None) -> "Store":
        """With the AWS_* variables, the profile or the role that the AWS command line would use."""
        session = driver("botocore.session", "S3", "botocore").Session()
        with _worded("", has_keys=True):
            profile = session.get_scoped_config()
        endpoints = (os.environ.get(f"AWS_ENDPOINT_URL{end}") for end in ("_S3", ""))
        endpoint = endpoint or next(filter(None, endpoints), profile.get("endpoint_url"))
        region = region or os.environ.get("AWS_REGION") or session.get_config_variable("region")
        credentials = functools.cache(session.get_credentials)

        def keys() -> Keys | None:
            with _worded("", has_keys=True):
                found = credentials() and credentials().get_frozen_credentials()
            return (found.access_key, found.secret_key, found.token) if found else None

        return Store.at(endpoint, region, keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Store) and (self._route, self._keys) == (other._route, other._keys)

    def __hash__(self) -> int:
        return hash(self._route)

    def __reduce__(self) -> tuple[object, ...]:
        return Store, (self._route, self._current_keys())

    def _current_keys(self) -> Keys | None:
        return self._keys() if callable(self._keys) else self._keys

    @contextlib.contextmanager
    def client(self, name: str) -> Iterator[Any]:
        """Raises InputError for whatever goes wrong with `name`, once retries haven't helped."""
        keys = self._current_keys()
        with _worded(name, has_keys=bool(keys)):
            with _making_a_client:
                client = _client(self._route, keys, os.getpid())
            yield client

    def objects(self, bucket: str, prefix: str, deep: bool = True) -> Iterator[dict[str, Any]]:
        """Those whose keys start so. Unless `deep`, the next level's prefixes stand for theirs."""
        with self.client(f"s3://{bucket}/{prefix}") as client:
            pages = client.get_paginator("list_objects_v2").paginate(
                Bucket=bucket, Prefix=prefix, **({} if deep else {"Delimiter": "/"})
            )
            for page in pages:
                yield from ({"Key": each["Prefix"]} for each in page.get("CommonPrefixes", ()))
                yield from page.get("Contents", ())


@functools.lru_cache(maxsize=16)
def _client(route: _Route, keys: Keys | None, process: int) -> Any:
    """One for each process, since a fork must not share its sockets."""
    session = driver("botocore.session", "S3", "botocore").Session(_UNCONFIGURED)
    from botocore import UNSIGNED
    from botocore.config import Config

    config = Config(
        signature_version="s3v4" if keys else UNSIGNED,
        retries={"mode": "standard", "total_max_attempts": route.attempts},
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=_READ_SECONDS,
        max_pool_connections=32,
        proxies=dict(route.proxies),
        ignore_configured_endpoint_urls=True,
        # Many compatible stores refuse the newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    return session.create_client(
        "s3",
        route.region,
        endpoint_url=route.endpoint,
        verify=route.certificates,
        config=config,
        **dict(zip(names, keys or (), strict=False)),
    )


@contextlib.contextmanager
def _worded(name: str, has_keys: bool) -> Iterator[None]:
    from botocore import exceptions

    try:
        yield
    except exceptions.ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        refused = Refused(_reason(status, error.response.get("Error", {}), has_keys), name)
        refused.status = status
        raise refused from None
    except exceptions.ProxyConnectionError:  # its text has the proxy's password
        raise InputError("the proxy doesn't answer. Check HTTPS_PROXY.", name) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        message = f"the store doesn't answer ({error}). Check that it is up, and run again."
        raise InputError(message, name) from None
    except (exceptions.BotoCoreError, ValueError) as error:
        raise InputError(f"the settings for S3 don't work: {error}.", name) from None


def _reason(status: int, error: dict[str, str], has_keys: bool) -> str:
    code = error.get("Code", "")
    if code == "NoSuchBucket":
        return "there is no such bucket. Check its name, and the store's endpoint."
    if code in _WRONG_KEYS:
        return f"the store doesn't accept the keys ({code}). Check the key's id and its secret."
    if status == 403 and not has_keys:
        return (
            "access is denied, and there are no keys. Give its connection some, or set "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY on the command line."
        )
    if status == 403 and code != "InvalidObjectState":
        return "access is denied. Check the keys, and what they are allowed."
    advice = " Run again later." if status in (429, 500, 502, 503, 504) else ""
    return f"the store answers {code}: {(error.get('Message') or '').rstrip('.')}.{advice}"
