from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.forms import ModelForm
from django.http import HttpRequest
from ninja.errors import HttpError

from engine import WorkflowError
from mrweb.accounts import gate
from mrweb.runs import submission
from mrweb.runs.execution import states
from mrweb.runs.models import JobReport, Output, Run, Schedule
from mrweb.runs.templatetags.runs import duration
from mrweb.sizes import size
from mrweb.workflows.admin import Record
from mrweb.workflows.stale import FreshForm


class JobInline(Record, admin.TabularInline[JobReport, Run]):
    model = JobReport
    fields = ["name", "status", "details"]


class OutputInline(Record, admin.TabularInline[Output, Run]):
    model = Output
    fields = ["name", "job", "format", "rows", "bytes"]


@admin.register(Run)
class RunAdmin(Record, admin.ModelAdmin[Run]):
    list_display = ["id", "name", "status", "created_by", "created_at", "took", "on_disk", "code"]
    list_display_links = ["id", "name"]
    list_filter = ["status", "sandbox", "created_at", "workflow", "created_by"]
    list_select_related = ["created_by"]
    search_fields = ["id__exact", "name", "error", "created_by__username", "worker"]
    exclude = ["plan", "progress"]
    inlines = [JobInline, OutputInline]
    actions = ["cancel", "rerun", "resume"]

    @admin.display(description="Duration")
    def took(self, run: Run) -> str:
        return duration(run.seconds)

    @admin.display(ordering="stored_bytes")
    def on_disk(self, run: Run) -> str:
        return size(run.stored_bytes)

    @admin.display(ordering="sandbox")
    def code(self, run: Run) -> str:
        return {True: "Confined", False: "Not confined", None: ""}[run.sandbox]

    def has_run_permission(self, request: HttpRequest) -> bool:
        return gate.allows(request.user, gate.Role.EDITOR)

    def has_delete_permission(self, request: HttpRequest, obj: Run | None = None) -> bool:
        allowed = super().has_delete_permission(request, obj)
        return allowed and (obj is None or Run.objects.deletable().filter(pk=obj.pk).exists())

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, lacking, protected = super().get_deleted_objects(objs, request)
        return deleted, counts, lacking - {Output._meta.verbose_name}, protected

    @admin.action(description="Cancel selected runs", permissions=["run"])
    def cancel(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        cancelled = sum(states.cancel(run) for run in runs.filter(status__in=Run.ACTIVE))
        self.message_user(request, f"Cancelled {cancelled} of {runs.count()}; the rest had ended.")

    @admin.action(description="Run selected runs again", permissions=["run"])
    def rerun(self, request: HttpRequest, runs: QuerySet[Run], resume: bool = False) -> None:
        for run in runs.order_by("pk"):
            try:
                new = submission.rerun(gate.user_of(request), run, resume=resume)
            except (WorkflowError, ValidationError, HttpError) as error:
                why = error.messages[0] if isinstance(error, ValidationError) else error
                self.message_user(request, f"{run} was not queued: {why}", messages.ERROR)
            else:
                self.message_user(request, f"{run} is queued as run {new.pk}.")

    @admin.action(description="Resume selected runs", permissions=["run"])
    def resume(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.rerun(request, runs, resume=True)


@admin.register(Output)
class OutputAdmin(Record, admin.ModelAdmin[Output]):
    list_display = ["name", "run", "job", "format", "rows", "bytes"]
    list_filter = ["format", "rejects"]
    list_select_related = ["run"]
    search_fields = ["name", "job", "run__name"]
    ordering = ["-pk"]

    def has_delete_permission(self, request: HttpRequest, obj: Output | None = None) -> bool:
        return False  # an output goes with its run, whose deletion also removes the files


@admin.register(Schedule)
class ScheduleAdmin(admin.ModelAdmin[Schedule]):
    form = FreshForm
    list_display = ["workflow", "trigger", "cron", "time_zone", "enabled", "next_slot"]
    list_filter = ["enabled", "time_zone"]
    list_select_related = ["workflow"]
    search_fields = ["workflow__name", "cron"]
    readonly_fields = ["next_slot", "problem", "created_by"]

    def save_model(
        self, request: HttpRequest, obj: Schedule, form: ModelForm[Schedule], change: bool
    ) -> None:
        obj.created_by = obj.created_by or gate.user_of(request)
        obj.save()
