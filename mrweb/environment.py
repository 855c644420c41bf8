"""The environment variables that configure the web app, each with the hint shown when wrong."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from django.core.exceptions import ImproperlyConfigured
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    DirectoryPath,
    Field,
    ValidationError,
)

from engine import nearest, obstacle


def _absolute(path: Path) -> Path:
    return path.expanduser().resolve()


def _entries(text: str) -> list[str]:
    return [entry for entry in text.split(os.pathsep) if entry]


Folders = Annotated[
    list[Annotated[DirectoryPath, AfterValidator(_absolute)]], BeforeValidator(_entries)
]


class Environment(BaseModel):
    MRWEB_DATA: Annotated[Path, AfterValidator(_absolute)] = Field(
        Path("mrweb-data"), validate_default=True, description="a folder that mrweb may write to"
    )
    MRWEB_URL: str | None = Field(
        None,
        pattern=r"^https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?/?$",
        description="the address that people type, with no path, such as https://mrweb.example.org",
    )
    MRWEB_SECRET_KEY: str | None = Field(
        None, min_length=50, description="at least 50 random characters"
    )
    MRWEB_FOLDERS: Folders = Field(
        [], description="existing folders with : between them, such as /srv/logs:/mnt/exports"
    )
    MRWEB_MAX_UPLOAD: ByteSize = Field(
        ByteSize(50 * 10**9), gt=0, description="a size, such as 50GB"
    )
    MRWEB_CLUSTER: str | None = Field(
        None, pattern=r"^\S+:\d+$", description="a Dask scheduler, such as tcp://scheduler:8786"
    )
    MRWEB_RUN_WORKERS: int | None = Field(None, ge=1, description="a whole number from 1")
    MRWEB_RUN_MEMORY: ByteSize | None = Field(
        None, ge=32 * 10**6, description="a size from 32MB, such as 2GB"
    )
    MRWEB_CACHE_SIZE: ByteSize = Field(
        ByteSize(10 * 10**9), description="a size, such as 10GB, or 0 to keep nothing"
    )
    MRWEB_TASK_SECONDS: float | None = Field(None, gt=0, description="a number of seconds")
    MRWEB_PREVIEW_SECONDS: float = Field(20, gt=0, description="a number of seconds")
    MRWEB_SANDBOX: bool = Field(True, description="on or off")
    MRWEB_CODE_READS: Folders = Field([], description="existing folders with : between them")
    MRWEB_CODE_NETWORK: bool = Field(False, description="true or false")
    MRWEB_KEEP_RUNS_DAYS: int = Field(
        0, ge=0, le=36500, description="a number of days, or 0 to keep runs for ever"
    )
    MRWEB_DEBUG: bool = Field(False, description="true or false")
    DATABASE_URL: str | None = Field(
        None,
        pattern=r"^postgres(ql)?://",
        description="a PostgreSQL address, such as postgres://user:password@host:5432/mrweb",
    )
    REDIS_URL: str | None = Field(
        None,
        pattern=r"^(redis|rediss|unix)://",
        description="a Redis address, such as redis://:password@host:6379/0",
    )


def read(environ: Mapping[str, str]) -> Environment:
    """An empty variable counts as unset. Values stay out of messages, as some are secrets."""
    fields = Environment.model_fields
    try:
        return Environment.model_validate({n: environ[n] for n in fields if environ.get(n)})
    except ValidationError as error:
        names = dict.fromkeys(str(fault["loc"][0]) for fault in error.errors())
        hints = (
            f"{n} is not valid. Set it to {fields[n].description}, or unset it." for n in names
        )
        raise ImproperlyConfigured("\n".join(hints)) from None


def doubts(environ: Mapping[str, str], host: str) -> Iterator[str]:
    """Settings that are valid, but probably not what was meant."""
    known = list(Environment.model_fields)
    for name in environ:
        if name.startswith("MRWEB_") and name not in known:
            yield f"{name} is not a setting.{nearest(name, known)}"
    if host not in ("127.0.0.1", "localhost", "::1") and not environ.get("MRWEB_URL"):
        yield "Other machines will be refused until MRWEB_URL is the address that people type."
    if read(environ).MRWEB_SANDBOX and (reason := obstacle()):
        yield (
            f"Code steps will be refused: this machine can't confine them, as {reason}. "
            "MRWEB_SANDBOX=off runs them with the server's own rights."
        )
    if read(environ).MRWEB_DEBUG:
        yield "MRWEB_DEBUG shows source code and settings on error pages. Use it only to develop."
