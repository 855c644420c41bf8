"""Connections, which admins make: all that workflows on a server may reach besides datasets."""

from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from engine import InputError, connections
from mrweb.vault.fields import EncryptedField


class Connection(models.Model):
    class Kind(models.TextChoices):
        POSTGRES = "postgres", "PostgreSQL"
        SQLITE = "sqlite", "SQLite"
        S3 = "s3", "S3"
        FOLDER = "folder"

    name = models.CharField(
        max_length=64,
        validators=[
            RegexValidator(
                r"\A[A-Za-z][A-Za-z0-9_]*\Z",
                "Start with a letter, and use only the letters a to z, digits and _.",
            )
        ],
        help_text="As workflows name it, such as shop. It can't be changed later.",
    )
    url = EncryptedField(
        "URL",
        max_length=8000,
        help_text="postgresql://user:password@host/database, sqlite:////srv/shop.db, "
        "file:///srv/exports, or s3://KEY_ID:SECRET@bucket/prefix?region=eu-west-1. Add "
        "&endpoint=https://host for another store than AWS, or give credentials=machine in place "
        "of keys to use this server's own. Stored encrypted, and never shown. Type one to replace "
        "it. Every editor can read all that it reaches.",
    )
    writable = models.BooleanField(
        "May be written to", default=False, help_text="Editors can then deliver outputs there."
    )
    write_prefix = models.CharField(
        "Only under",
        max_length=500,
        blank=True,
        help_text="For S3: the one prefix that may be written to, such as results/. "
        "It starts where the URL ends.",
    )
    kind = models.CharField(max_length=8, choices=Kind, editable=False)
    root = models.TextField(blank=True, editable=False, help_text="For S3, the URL's address.")

    class Meta:
        ordering = [Lower("name")]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="one_connection_a_name",
                violation_error_message="Another connection has this name. Choose a different one.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("connections:browse", args=[self.pk])

    @property
    def has_tables(self) -> bool:
        return self.kind in (self.Kind.POSTGRES, self.Kind.SQLITE)

    def remote(self, write_prefix: str | None = None) -> "connections.Remote":
        """Raises ValidationError, which quotes nothing of the URL."""
        prefix = self.write_prefix if write_prefix is None else write_prefix
        try:
            return connections.parse(self.name, self.url, self.writable, prefix)
        except InputError as error:
            raise ValidationError(str(error)) from None
        except (ValueError, OSError):
            raise ValidationError("This URL can't be read. Check its host and its path.") from None

    def clean(self) -> None:
        if not self.url:
            return
        field = "url"
        try:
            self._take_facts(self.remote(""))
            field = "write_prefix"
            if self.write_prefix and self.kind != self.Kind.S3:
                raise ValidationError("This is only for S3. Leave it empty.")
            self.remote()
        except ValidationError as error:
            raise ValidationError({field: error}) from None

    def _take_facts(self, remote: "connections.Remote") -> None:
        self.root = ""
        if isinstance(remote, connections.Bucket):
            self.kind, self.root = self.Kind.S3, remote.root
        elif isinstance(remote, connections.Folder):
            self.kind = self.Kind.FOLDER
            _require_apart(remote.root)
        elif isinstance(remote, connections.Database):
            self.kind = remote.kind
            if self.kind == self.Kind.SQLITE:
                _require_apart(Path(remote.url))


def _require_apart(path: Path) -> None:
    try:
        real, data = path.resolve(), Path(settings.DATA_DIR).resolve()
    except (ValueError, OSError, RuntimeError):
        raise ValidationError("That can't be a file's path. Correct it.") from None
    if real.is_relative_to(data) or data.is_relative_to(real):
        raise ValidationError(
            "Editors could reach the server's own data folder through that. Choose another place."
        )


def known() -> "connections.Connections":
    """With neither the machine's files nor its credentials, nor any MRWEB_CONNECTION_ variable."""
    return connections.Connections(
        {
            each.name.lower(): connections.Grant(each.url, each.writable, each.write_prefix)
            for each in Connection.objects.all()
        }
    )
