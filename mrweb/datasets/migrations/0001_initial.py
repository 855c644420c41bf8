import uuid

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import mrweb.datasets.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Dataset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A\\w([\\w .-]*[\\w-])?\\Z",
                                "A dataset's name has letters, digits, spaces, dots, - and _, and starts with a letter or digit.",
                            )
                        ],
                    ),
                ),
                (
                    "description",
                    models.TextField(
                        blank=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "[\\x00\\ud800-\\udfff]",
                                "This text holds a character that can't be stored.",
                                inverse_match=True,
                            ),
                            django.core.validators.MaxLengthValidator(2000),
                        ],
                    ),
                ),
                (
                    "path",
                    models.CharField(
                        blank=True,
                        help_text="A file, folder or glob on the server. Empty for an upload.",
                        max_length=1000,
                        validators=[
                            django.core.validators.RegexValidator(
                                "[\\x00\\ud800-\\udfff]",
                                "This text holds a character that can't be stored.",
                                inverse_match=True,
                            )
                        ],
                    ),
                ),
                (
                    "options_json",
                    models.TextField(
                        default="{}",
                        validators=[mrweb.datasets.models.validate_options],
                        verbose_name="reading options",
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "file_count",
                    models.BigIntegerField(default=0, editable=False, verbose_name="files"),
                ),
                ("bytes", models.BigIntegerField(default=0, editable=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": [django.db.models.functions.text.Lower("name")],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"),
                        name="dataset_name_is_unique",
                        violation_error_message="Another dataset has this name. Choose a different one.",
                    )
                ],
            },
        ),
    ]
