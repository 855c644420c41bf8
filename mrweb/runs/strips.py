"""The recent runs of each workflow or schedule in a list, in three queries for the whole list."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from django.db.models import Count, OuterRef, Q, Subquery

from mrweb.alerts.models import UNSENT, Alert
from mrweb.runs.models import Run, Schedule
from mrweb.runs.models.schedules import STUCK
from mrweb.workflows.models import Workflow

LENGTH = 12
Owner = TypeVar("Owner", Workflow, Schedule)


@dataclass
class Strip(Generic[Owner]):
    owner: Owner
    #: What picks its runs in the list of runs, such as workflow=3.
    query: str
    #: Oldest first.
    runs: list[Run] = field(default_factory=list)
    unseen: int = 0

    @property
    def blanks(self) -> range:
        return range(LENGTH - len(self.runs))


def of(owners: Iterable[Owner]) -> list[Strip[Owner]]:
    if not (listed := list(owners)):
        return []
    model = type(listed[0])
    key = str(model._meta.model_name)
    strips = {owner.pk: Strip(owner, f"{key}={owner.pk}") for owner in listed}
    # A window function would read each one's whole history.
    oldest = Run.objects.filter(**{key: OuterRef("pk")}).values("pk")[LENGTH - 1 : LENGTH]
    starts = model.objects.filter(pk__in=strips).values_list("pk", Subquery(oldest))
    recent = Q(pk=0)
    for pk, start in starts:
        recent |= Q(**{key: pk}, pk__gte=start or 0)
    for run in Run.objects.filter(recent).only(key, "status", "created_at").order_by("pk"):
        strips[getattr(run, f"{key}_id")].runs.append(run)
    unseen = Run.objects.unseen().filter(**{f"{key}__in": strips}).order_by()
    for pk, count in unseen.values_list(key).annotate(Count("pk")):
        strips[pk].unseen = count
    return list(strips.values())


def troubles() -> dict[str, int]:
    """For the top of a list, whose own rows may be on another page."""
    return {
        "unseen": Run.objects.unseen().count(),
        "stuck": Schedule.objects.filter(STUCK).count(),
        "unsent": Alert.objects.filter(UNSENT).count(),
    }
