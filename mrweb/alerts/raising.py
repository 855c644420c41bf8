"""Deciding that something deserves an alert. This only writes rows; `sending` sends them."""

from datetime import datetime, timedelta

from django.db.models import Max, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from mrweb.alerts import wording
from mrweb.alerts.models import Alert, Rule
from mrweb.runs.models import Backfill, Cue, Run, Schedule
from mrweb.runs.models.schedules import STUCK

Kind = Alert.Kind
_TITLES = {
    Kind.FAILURE: "Failed",
    Kind.RECOVERY: "Recovered",
    Kind.CHECK: "Check failed",
    Kind.LATE: "Late",
    Kind.OVERLONG: "Running too long",
}


def run_ended(run: Run) -> None:
    """For a run that won't be retried."""
    rule = _rules().filter(workflow=run.workflow_id).first()
    if rule is None or not (run.trigger or rule.by_hand):
        return
    _judge_times(rule, run)  # it may have come and gone between two of the keeper's turns
    which, checks = wording.which(run), wording.failed_checks(run)
    if run.status == Run.Status.FAILED and rule.failure:
        attempts = f" after {run.attempt} attempts" if run.attempt > 1 else ""
        lines = [f"{which} failed{attempts}.", *wording.causes(run), *checks]
        _about_run(rule, Kind.FAILURE, run, lines)
        return
    if run.status == Run.Status.SUCCEEDED and rule.recovery:
        before = _previous(rule, run)
        if before and before.status == Run.Status.FAILED:
            lines = [f"{which} succeeded, after run {before.pk} had failed."]
            _about_run(rule, Kind.RECOVERY, run, lines)
    if checks and rule.checks:
        _about_run(rule, Kind.CHECK, run, [f"{which} didn't pass all its checks.", *checks])


def _previous(rule: Rule, run: Run) -> Run | None:
    """The last verdict before this one. Another schedule's runs have their own ups and downs."""
    runs = (
        Run.objects.listed()
        .filter(workflow=run.workflow_id, status__in=["succeeded", "failed"], settled=True)
        .exclude(pk=run.pk)
        .exclude(trigger=Run.Starter.BACKFILL)
        .exclude(resumed_by__trigger=Run.Starter.RETRY)
    )
    if run.schedule_id:
        runs = runs.filter(Q(schedule=run.schedule_id) | Q(schedule=None))
    return (runs if rule.by_hand else runs.exclude(trigger="")).order_by("ended_at", "pk").last()


def backfill_ended(backfill: Backfill) -> None:
    """One alert for the whole range, where its runs might raise a thousand."""
    if (rule := _rules().filter(workflow=backfill.workflow_id).first()) is None:
        return
    runs = backfill.runs.listed().order_by("pk")
    which = f"Backfill {backfill.pk}, from {backfill.first} to {backfill.last}"
    about = (f"backfill {backfill.pk}", backfill.get_absolute_url())
    if rule.failure and (failed := list(runs.filter(status=Run.Status.FAILED))):
        lines = [f"{which}: {len(failed):,} of {backfill.total:,} runs failed."]
        lines += [f"{wording.which(failed[0])} was the first.", *wording.causes(failed[0])]
        _raise(rule, Kind.FAILURE, *about, [*lines, *wording.failed_checks(failed[0])])
    elif rule.checks and (warned := [run for run in runs if wording.failed_checks(run)]):
        lines = [f"{which}: checks failed in {len(warned):,} of {backfill.total:,} runs."]
        lines += [f"{wording.which(warned[0])} was the first.", *wording.failed_checks(warned[0])]
        _raise(rule, Kind.CHECK, *about, lines)


def watch_the_time() -> None:
    """Raises the alerts for runs that are late or overlong."""
    rules = {rule.workflow_id: rule for rule in _rules()}
    for run in Run.objects.listed().filter(status__in=Run.ACTIVE, workflow__in=rules):
        rule = rules[run.workflow_id or 0]
        if run.trigger or rule.by_hand:
            _judge_times(rule, run)
    for cue in Cue.objects.filter(schedule__workflow__in=rules).select_related("schedule"):
        rule, waited = rules[cue.schedule.workflow_id], timezone.now() - cue.due_at
        if _is_over(waited, rule.late_minutes):
            lines = [
                f"The run that was due at {wording.moment(cue.due_at)} hasn't started after "
                f"{wording.span(waited)}. It waits for the schedule's previous run to end."
            ]
            path = f"{reverse('runs:list')}?schedule={cue.schedule_id}"
            _schedule_is_late(rule, cue.schedule_id, cue.due_at, path, lines)


def watch_the_schedules() -> None:
    """One that can't fire has no run to fail. One that finds no files may only be early."""
    rules = {rule.workflow_id: rule for rule in _rules().filter(failure=True)}
    stuck = Schedule.objects.filter(STUCK, dataset=None, workflow__in=rules)
    for schedule in stuck.annotate(last_run=Max("runs")):
        _raise(
            rules[schedule.workflow_id],
            Kind.FAILURE,
            f"schedule {schedule.pk} stuck after run {schedule.last_run}",
            reverse("runs:schedules"),
            ["A schedule can't fire, and starts no run until it is mended. Its page says why."],
        )


def _judge_times(rule: Rule, run: Run) -> None:
    end, due, which = (
        run.ended_at or timezone.now(),
        run.due_at or run.created_at,
        wording.which(run),
    )
    waited = (run.started_at or end) - due
    is_awaited = run.trigger != Run.Starter.BACKFILL and (run.started_at or run.active)
    if is_awaited and _is_over(waited, rule.late_minutes):
        lines = [
            f"{which} started {wording.span(waited)} late."
            if run.started_at
            else f"{which} hasn't started after {wording.span(waited)}. The workers are busy, "
            "or none is alive, or the server was off."
        ]
        if run.schedule_id:
            _schedule_is_late(rule, run.schedule_id, due, run.get_absolute_url(), lines)
        else:
            _about_run(rule, Kind.LATE, run, lines)
    if run.started_at and _is_over(end - run.started_at, rule.overlong_minutes):
        took = f"{'has run' if run.active else 'ran'} for {wording.span(end - run.started_at)}"
        limit = wording.span(timedelta(minutes=rule.overlong_minutes or 0))
        _about_run(rule, Kind.OVERLONG, run, [f"{which} {took}. It should end within {limit}."])


def _is_over(length: timedelta, minutes: int | None) -> bool:
    return minutes is not None and length >= timedelta(minutes=minutes)


def _schedule_is_late(rule: Rule, pk: int, due: datetime, path: str, lines: list[str]) -> None:
    """One alert speaks for all the slots that were waiting when it was raised."""
    prefix = f"schedule {pk} at "
    if not Alert.objects.filter(subject__startswith=prefix, created_at__gte=due).exists():
        _raise(rule, Kind.LATE, f"{prefix}{due.timestamp()}", path, lines)


def _rules() -> QuerySet[Rule]:
    return Rule.objects.exclude(channels=None).select_related("workflow")


def _about_run(rule: Rule, kind: Alert.Kind, run: Run, lines: list[str]) -> None:
    _raise(rule, kind, f"run {run.pk}", run.get_absolute_url(), lines)


def _raise(rule: Rule, kind: Alert.Kind, subject: str, path: str, lines: list[str]) -> None:
    if Alert.objects.filter(kind=kind, subject=subject).exists():
        return  # an insert would take SQLite's lock every second
    now = timezone.now()
    alerts = [
        Alert(
            channel_id=channel,
            workflow=rule.workflow,
            kind=kind,
            subject=subject,
            title=f"{_TITLES[kind]}: {wording.plain(rule.workflow)}",
            text="\n".join(lines),
            path=path,
            created_at=now,
            next_attempt=now,
        )
        for channel in rule.channels.values_list("pk", flat=True)
    ]
    Alert.objects.bulk_create(alerts, ignore_conflicts=True)  # another keeper may be as quick
