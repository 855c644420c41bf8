"""Connections: what the names in a document stand for, and what may be reached through each.

A connection is given as a URL, which may hold a secret. So none of these values shows its URL, and
whatever a driver says goes through `Database.scrubbed`.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

from engine.errors import nearest
from engine.frozen import frozen
from engine.storage.errors import InputError
from engine.storage.s3 import Store, bucket_and_key, is_s3

VARIABLE = "MRWEB_CONNECTION_"
#: A password is taken up to the last @, since people paste one without escaping it. But what
#: reads as a port and then options is not one.
_URL = re.compile(
    r"(?s)(?P<scheme>[\w+]+)://"
    r"(?:(?P<user>[^:/@?]*)(?::(?!\d+(?:/[^?@]*)?\?\w+=)(?P<password>.*))?@)?"
    r"(?P<place>[^?]*)(?:\?(?P<options>.*))?"
)
_S3_OPTIONS = ("endpoint", "region", "token", "credentials")


@frozen
class Remote:
    """What a connection leads to."""

    name: str
    writable: bool


@frozen
class Database(Remote):
    #: Its module in `engine.databases`.
    kind: str
    #: For SQLite, the file's path.
    url: str = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def scrubbed(self, text: str) -> str:
        for secret in sorted(filter(None, self.secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


@frozen
class Folder(Remote):
    root: Path

    def address(self, path: str, writing: bool = False) -> str:
        full = self.root / path
        if is_s3(path) or not Path(os.path.realpath(full)).is_relative_to(self.root.resolve()):
            raise InputError(f"{path} leads outside the folder of connection {self.name}.")
        return str(full)


@frozen
class Bucket(Remote):
    store: Store = field(repr=False)
    #: What every address starts with, such as s3://logs/2026/, and every one that is written to.
    root: str = "s3://"
    write_root: str = ""

    def holds(self, address: str, writing: bool = False) -> bool:
        full = "s3://{}/{}/".format(*bucket_and_key(address))
        return full.startswith(self.root) and (not writing or full.startswith(self.write_root))

    def address(self, path: str, writing: bool = False) -> str:
        """`path` is a whole address, or else starts at the root."""
        full = path if is_s3(path) else self.root + path.lstrip("/")
        if not self.holds(full, writing):
            verb, root = ("write", self.write_root) if writing else ("read", "")
            raise InputError(f"connection {self.name} may {verb} only under {root or self.root}.")
        return full


def parse(name: str, url: str, writable: bool = True, write_prefix: str = "") -> Remote:
    """Raises InputError, which quotes nothing of the URL."""
    found = _URL.fullmatch(url.strip())
    scheme = found["scheme"].lower().partition("+")[0] if found else ""
    if found and scheme in ("postgres", "postgresql"):
        return _postgres(name, writable, found)
    path = unquote(url.strip().partition("://")[2])
    if scheme == "file":
        return Folder(name, writable, Path(path).absolute())
    if scheme == "sqlite":
        return Database(name, writable, "sqlite", str(_sqlite_file(path)))
    if found and is_s3(f"{scheme}://"):
        return _bucket(name, writable, found, write_prefix)
    why = "mrweb has no driver for MySQL. " if scheme in ("mysql", "mariadb") else ""
    raise InputError(f"{why}Its URL must start with postgresql://, sqlite:///, s3:// or file:///.")


def _sqlite_file(path: str) -> Path:
    """sqlite:///data/shop.db is absolute to most tools, and relative to SQLAlchemy."""
    given, relative = Path(path).absolute(), Path(path.removeprefix("/")).absolute()
    is_absolute = given.exists() or (given.parent.is_dir() and given.parent != Path("/"))
    return given if is_absolute else relative


def _postgres(name: str, writable: bool, url: re.Match[str]) -> Database:
    password = unquote(url["password"] or "")
    options = dict(pair.partition("=")[::2] for pair in (url["options"] or "").split("&") if pair)
    secrets = [value for key, value in options.items() if "password" in key]
    # A server that has gone without a word is given up on in about a minute.
    defaults = {"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10}
    defaults |= {"keepalives_count": 3}
    given = {"application_name": "mrweb", **defaults, **options, "client_encoding": "UTF8"}
    login = quote(unquote(url["user"] or ""), "") + (f":{quote(password, '')}" if password else "")
    query = "&".join(f"{key}={value}" for key, value in given.items())
    return Database(
        name,
        writable,
        "postgres",
        f"postgresql://{login}{'@' if login else ''}{url['place']}?{query}",
        (password, quote(password, ""), *secrets, *map(unquote, secrets)),
    )


def _bucket(name: str, writable: bool, url: re.Match[str], write_prefix: str) -> Bucket:
    options = dict(parse_qsl((url["options"] or "").replace("+", "%2B")))
    if options.keys() - _S3_OPTIONS or options.get("credentials", "machine") != "machine":
        raise InputError("After ?, it takes endpoint, region, token and credentials=machine.")
    endpoint, region = options.get("endpoint"), options.get("region")
    if endpoint and not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", endpoint):
        raise InputError("Its endpoint must be such as https://s3.example.com.")
    if bool(url["user"]) != bool(url["password"]):
        raise InputError("Give both keys, as in s3://ID:SECRET@bucket.")
    keys = url["user"] and (unquote(url["user"]), unquote(url["password"]), options.get("token"))
    is_machine = "credentials" in options and not keys
    store = (
        Store.of_this_machine(endpoint, region)
        if is_machine
        else Store.at(endpoint, region, keys or None)
    )
    root = _as_folder("s3://{}/{}".format(*bucket_and_key(f"s3://{unquote(url['place'])}")))
    bucket = Bucket(name, writable, store, root)
    write_root = _as_folder(bucket.address(write_prefix)) if write_prefix else ""
    return Bucket(name, writable, store, root, write_root)


def _as_folder(address: str) -> str:
    return address.removesuffix("/") + "/"


@frozen
class Grant:
    """A connection as it was entered."""

    url: str = field(repr=False)
    writable: bool = True
    write_prefix: str = ""


@frozen
class Connections:
    #: By name in lower case.
    grants: Mapping[str, Grant] = field(default_factory=dict)
    #: Whether any local path may be used, and S3 with the machine's own credentials.
    has_files: bool = False
    has_credentials: bool = False

    @staticmethod
    def from_environment() -> "Connections":
        """Those of the command line, and of `engine.run`."""
        given = {k: url for k, url in os.environ.items() if url and k.startswith(VARIABLE)}
        grants = {k.removeprefix(VARIABLE).lower(): Grant(url) for k, url in given.items()}
        return Connections(grants, has_files=True, has_credentials=True)

    def named(self, name: str, writing: bool = False) -> Remote:
        if (grant := self.grants.get(name.lower())) is None:
            remedy = f"Set {VARIABLE}{name.upper()} to its URL."
            remedy = remedy if self.has_credentials else "An admin can add it under Connections."
            raise InputError(f"there is no connection {name}.{nearest(name, self.grants)} {remedy}")
        if writing and not grant.writable:
            raise InputError(f"connection {name} may only be read. An admin can allow writing.")
        try:
            return parse(name, grant.url, grant.writable, grant.write_prefix)
        except InputError as error:
            raise InputError(f"connection {name} can't be used. {error}") from None

    def database(self, name: str, writing: bool = False) -> Database:
        if not isinstance(remote := self.named(name, writing), Database):
            raise InputError(f"connection {name} holds files, not tables. Give a path.")
        return remote

    def holding(self, path: str, name: str | None, writing: bool = False) -> Bucket | Folder | None:
        """What a path is reached through. None is this machine's own files."""
        if not is_s3(path) and (scheme := re.match(r"\w+://", path)):
            raise InputError(f"mrweb can't reach {scheme[0]}. Give a path, or one in s3://.")
        if name:
            if not isinstance(remote := self.named(name, writing), Bucket | Folder):
                raise InputError(f"connection {name} is a database. Give a table, not a path.")
            return remote
        if not is_s3(path):
            if not self.has_files:
                raise InputError("on a server, a folder is reached through a connection. Name one.")
            return None
        named = (self.named(each) for each, grant in self.grants.items() if is_s3(grant.url))
        found = [each for each in named if isinstance(each, Bucket) and each.holds(path)]
        if len({each.store.endpoint for each in found}) > 1:
            names = " and ".join(each.name for each in found)
            raise InputError(f"{names} both have such a bucket. Say which, with connection.")
        fitting = [b for b in found if not writing or (b.writable and b.holds(path, writing))]
        if best := max(fitting or found, key=lambda each: len(each.root), default=None):
            return self.holding(path, best.name, writing)
        if not self.has_credentials:
            raise InputError(f"no connection leads to {path}. An admin can add one.")
        return self.machines_own()

    def machines_own(self) -> Bucket:
        if not self.has_credentials:
            raise InputError("S3 is reached only through a connection here.")
        return Bucket("", True, Store.of_this_machine())


ONLY_FILES = Connections(has_files=True)
