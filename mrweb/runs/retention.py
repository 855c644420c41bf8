"""What runs leave on disk, and for how long."""

import shutil
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from mrweb.runs.models import Run
from mrweb.workflows.models import Workflow

# The processes of a run that was killed may still write for a moment.
DYING_TIME = timedelta(seconds=1)


def tidy() -> None:
    """Delete the scratch files that a killed run left, and note each ended run's size."""
    untidy = Run.objects.filter(stored_bytes=None, ended_at__lt=timezone.now() - DYING_TIME)
    for run in untidy[:100]:
        run.results.sweep()
        files = (path for path in run.out.rglob("*") if path.is_file())
        size = sum(path.stat().st_size for path in files)
        Run.objects.filter(pk=run.pk).update(stored_bytes=size)


def expire() -> None:
    """Delete old runs, but not a workflow's latest success, nor one that is being resumed.

    A schedule's failure stays until someone has seen it.
    A dataset made from an output has files of its own, so it loses nothing.
    """
    if not settings.KEEP_RUNS_DAYS:
        return
    newest = Run.objects.filter(workflow=OuterRef("pk")).successes().values("pk")[:1]
    latest = Workflow.objects.annotate(last=Subquery(newest)).exclude(last=None).values("last")
    cutoff = timezone.now() - timedelta(days=settings.KEEP_RUNS_DAYS)
    old = Run.objects.deletable().filter(ended_at__lt=cutoff).exclude(pk__in=latest)
    old = old.exclude(pk__in=Run.objects.unseen().exclude(schedule=None).values("pk"))
    for pk in list(old.values_list("pk", flat=True)):
        old.filter(pk=pk).delete()  # one at a time, to hold SQLite's lock briefly


@receiver(post_delete, sender=Run)
def _delete_folder(instance: Run, **_: object) -> None:
    transaction.on_commit(partial(shutil.rmtree, instance.folder, ignore_errors=True))
