from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Lower

from mrweb.vault.fields import EncryptedField


class Secret(models.Model):
    """A value that code gets by listing its name, and that no workflow has to hold."""

    name = models.CharField(
        max_length=64,
        validators=[
            RegexValidator(
                r"\A[A-Za-z][A-Za-z0-9_]*\Z",
                "Start with a letter, and use only the letters a to z, digits and _.",
            )
        ],
        help_text="As a step lists it in its secrets. Anyone who may write code can use it.",
    )
    value = EncryptedField(
        max_length=20_000, help_text="Stored encrypted, and never shown. Type one to replace it."
    )
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="one_secret_a_name",
                violation_error_message="There is a secret of that name. Open it to replace it.",
            )
        ]

    def __str__(self) -> str:
        return self.name
