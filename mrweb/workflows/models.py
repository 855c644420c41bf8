"""A workflow as rows.

Each row's `settings` is its part of the document as JSON text, which keeps the order of keys.
Whatever became a row or a column of its own is left there emptied ("", [] or {}), to hold its
place. Whatever has the wrong shape for a row simply stays there, so any draft can be stored.
"""

import json
from collections.abc import Sequence
from typing import Any

from django.conf import settings as django_settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.urls import reverse

from engine import edit

Document = dict[str, Any]

NAME_LENGTH = 200


def to_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def validate_json(text: str) -> None:
    try:
        to_text(json.loads(text)).encode()
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"This is not JSON: {error}.") from error


def validate_mapping(text: str) -> None:
    validate_json(text)
    if not isinstance(json.loads(text), dict):
        raise ValidationError('Write a JSON object, such as {"format": 1}.')


class Workflow(models.Model):
    name = models.CharField(max_length=NAME_LENGTH, blank=True)
    description = models.TextField(blank=True)
    settings = models.TextField(
        default='{"format": 1}',
        validators=[validate_mapping],
        help_text="The rest of the document, as JSON: params, inputs and layout.",
    )
    #: The text that it was last given as, for its comments. The rows say what it is now.
    source = models.TextField(default="", editable=False)
    #: Of its last push: the file's path in the repository, its name there, the hash of its text,
    #: and the state that the push left.
    path = models.CharField(max_length=NAME_LENGTH, default="", editable=False)
    pushed_name = models.CharField(max_length=NAME_LENGTH, default="", editable=False)
    pushed_text = models.CharField(max_length=64, default="", editable=False)
    pushed = models.CharField(max_length=64, default="", editable=False)
    version = models.PositiveIntegerField(default=0, editable=False)
    created_by = models.ForeignKey(
        django_settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="workflows",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-updated_at", "-pk"]

    def __str__(self) -> str:
        return self.name or "Untitled workflow"

    def get_absolute_url(self) -> str:
        return reverse("workflows:designer", args=[self.pk])

    @classmethod
    def matching(cls, search: str) -> models.QuerySet["Workflow"]:
        text = search.replace("\0", "").strip()
        return cls.objects.filter(Q(name__icontains=text) | Q(description__icontains=text))

    def document(self) -> Document:
        document: Document = json.loads(self.settings)
        if self.name:
            document["name"] = self.name
        if self.description:
            document["description"] = self.description
        jobs = list(Job.objects.filter(workflow=self).prefetch_related("steps", "dependencies"))
        if outer := {job.name: job.document(jobs) for job in jobs if job.loop_id is None}:
            document["jobs"] = outer
        return document

    @property
    def yaml_source(self) -> str:
        return "" if self.source.lstrip().startswith("{") else self.source

    def dataset_names(self) -> list[str]:
        return edit.datasets(json.loads(self.settings))


class Job(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="jobs")
    loop = models.ForeignKey(
        "self",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="jobs",
        help_text="The job whose loop holds this one, if any.",
    )
    position = models.PositiveIntegerField(default=0)
    name = models.CharField(max_length=NAME_LENGTH)
    settings = models.TextField(
        default="{}",
        validators=[validate_json],
        help_text='The job\'s other keys, as JSON, such as {"bad_records": 1}.',
    )

    class Meta:
        ordering = ["position", "pk"]
        constraints = [
            models.UniqueConstraint(fields=["loop", "name"], name="one_job_a_name_in_a_loop"),
            models.UniqueConstraint(
                fields=["workflow", "name"],
                condition=Q(loop=None),
                name="one_job_a_name",
            ),
        ]

    def __str__(self) -> str:
        """Names its workflow with the number, since neither name need be unique."""
        path = f"{self.loop.name}/{self.name}" if self.loop else self.name
        return f"{path} in {self.workflow} (#{self.workflow_id})"

    def rows(self) -> list[models.Model]:
        return [self, *self.dependencies.all(), *self.steps.all()]

    def clean(self) -> None:
        loop = self.loop
        if loop and (loop == self or loop.loop_id or loop.workflow_id != self.workflow_id):
            raise ValidationError({"loop": "Choose another top-level job of this workflow."})
        if loop and self.pk and self.jobs.exists():
            raise ValidationError({"loop": "A loop can't be put inside another."})

    def document(self, others: Sequence["Job"]) -> Any:
        """This job's part of the document. `others` are all the jobs of its workflow."""
        parts: Document = {}
        job = json.loads(self.settings)
        held = edit.section(job)
        for kind in Dependency.Kind.values:
            if sources := [row.source for row in self.dependencies.all() if row.kind == kind]:
                alone = len(sources) == 1 and held.get(kind, "" if kind == "from" else []) == ""
                parts[kind] = sources[0] if alone else sources
        if inner := {row.name: row.document(others) for row in others if row.loop_id == self.pk}:
            parts["loop"] = edit.section(job, "loop") | {"jobs": inner}
        if steps := [step.document() for step in self.steps.all()]:
            parts["steps"] = steps
        return held | parts if parts else job


class Step(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="steps")
    position = models.PositiveIntegerField(default=0)
    kind = models.CharField(max_length=NAME_LENGTH, blank=True)
    settings = models.TextField(default="{}", validators=[validate_json], help_text="As JSON.")

    class Meta:
        ordering = ["position", "pk"]

    def __str__(self) -> str:
        return f"step {self.position + 1} ({self.kind or 'unfinished'})"

    def document(self) -> Any:
        settings = json.loads(self.settings)
        return {self.kind: settings} if self.kind else settings


class Dependency(models.Model):
    """One name under a job's `from` or `after`: text, as a draft may name what isn't there."""

    class Kind(models.TextChoices):
        FROM = "from", "from"
        AFTER = "after", "after"

    job = models.ForeignKey(Job, models.CASCADE, related_name="dependencies")
    position = models.PositiveIntegerField(default=0)
    kind = models.CharField(max_length=5, choices=Kind, default=Kind.FROM)
    source = models.CharField(max_length=NAME_LENGTH, help_text="An input, a job or job.output.")

    class Meta:
        ordering = ["position", "pk"]
        verbose_name_plural = "dependencies"

    def __str__(self) -> str:
        return f"{self.kind} {self.source}"


class Revision(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="revisions")
    version = models.PositiveIntegerField()
    text = models.TextField(help_text="The whole document, as JSON.")
    note = models.CharField(max_length=NAME_LENGTH, blank=True)
    changes = models.TextField(blank=True)
    author = models.ForeignKey(
        django_settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    started_at = models.DateTimeField(auto_now_add=True)
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-version"]
        constraints = [
            models.UniqueConstraint(fields=["workflow", "version"], name="one_revision_a_version")
        ]

    def __str__(self) -> str:
        return f"{self.workflow}, version {self.version}"

    def document(self) -> Document:
        document: Document = json.loads(self.text)
        return document


class LibraryFile(models.Model):
    """A file of chains or of code, which workflows name by its path."""

    path = models.CharField(max_length=NAME_LENGTH, unique=True)
    text = models.TextField(blank=True)
    version = models.PositiveIntegerField(default=0)
    #: The state that its last push left.
    pushed = models.CharField(max_length=64, default="", editable=False)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["path"]

    def __str__(self) -> str:
        return self.path

    def get_absolute_url(self) -> str:
        return reverse("workflows:file", args=[self.pk])


class LibraryRevision(models.Model):
    file = models.ForeignKey(LibraryFile, models.CASCADE, related_name="revisions")
    version = models.PositiveIntegerField()
    text = models.TextField(blank=True)
    note = models.CharField(max_length=NAME_LENGTH, blank=True)
    author = models.ForeignKey(
        django_settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    saved_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-version"]
        constraints = [
            models.UniqueConstraint(fields=["file", "version"], name="one_file_revision_a_version")
        ]

    def __str__(self) -> str:
        return f"{self.file}, version {self.version}"


def workflows_using(dataset: str) -> list[Workflow]:
    return [each for each in Workflow.objects.all() if dataset in each.dataset_names()]
