"""The admin edits rows directly, so the gate judges the document that they then make."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from mrweb.accounts import gate
from mrweb.workflows import saving
from mrweb.workflows.models import Dependency, Job, Revision, Step, Workflow

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    TabularInline = admin.TabularInline[Any, Any]
else:
    ModelAdmin, TabularInline = admin.ModelAdmin, admin.TabularInline

NOTE = "Changed in the admin"


def _workflow_of(row: Workflow | Job | Step | Dependency) -> Workflow:
    if isinstance(row, Workflow):
        return row
    return row.workflow if isinstance(row, Job) else row.job.workflow


class Gated(ModelAdmin):
    """Makes each change one new version of the workflow. Django holds the transaction."""

    #: The row that this one is part of. Moving it would change two workflows at once.
    owner: str | None = None

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*self.readonly_fields, *([self.owner] if obj and self.owner else [])]

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except IntegrityError:
            messages.error(request, "Nothing was saved. Two jobs would have the same name.")
        except ValidationError as error:
            messages.error(request, f"Nothing was saved. {' '.join(error.messages)}")
        return redirect(request.get_full_path())

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if isinstance(obj, Workflow) and not change:
            obj.pk = Workflow.objects.create(created_by=gate.user_of(request)).pk
        stored = Workflow.objects.get(pk=_workflow_of(obj).pk)
        form.document_before = saving.begin_change(stored)
        own = ["name", "description", "settings"] if isinstance(obj, Workflow) else None
        obj.save(update_fields=own)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        workflow = Workflow.objects.get(pk=_workflow_of(form.instance).pk)
        saving.check_storable(workflow.document())
        saving.finish_change(gate.user_of(request), workflow, [form.document_before], NOTE)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, self.model.objects.filter(pk=obj.pk))

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        changed = {_workflow_of(row) for row in queryset} if self.owner else set()
        before = {workflow: saving.begin_change(workflow) for workflow in changed}
        queryset.delete()
        for workflow, document in before.items():
            saving.finish_change(gate.user_of(request), workflow, [document], NOTE)


class Inline(TabularInline):
    extra = 0
    formfield_overrides = {models.TextField: {"widget": forms.Textarea({"rows": 2, "cols": 70})}}


class JobInline(Inline):
    model = Job
    fields = ["name", "position", "settings", "loop"]
    readonly_fields = ["loop"]
    show_change_link = True


class StepInline(Inline):
    model = Step


class DependencyInline(Inline):
    model = Dependency


@admin.register(Workflow)
class WorkflowAdmin(Gated):
    list_display = ["__str__", "version", "created_by", "updated_at"]
    list_filter = ["updated_at", "created_by"]
    search_fields = ["name", "description", "jobs__name"]
    readonly_fields = ["version", "created_by", "created_at", "updated_at"]
    inlines = [JobInline]


@admin.register(Job)
class JobAdmin(Gated):
    owner = "workflow"
    list_display = ["name", "loop", "workflow"]
    list_filter = ["workflow"]
    list_select_related = ["loop", "workflow"]
    search_fields = ["name", "workflow__name"]
    autocomplete_fields = ["workflow", "loop"]
    inlines = [DependencyInline, StepInline]


@admin.register(Step)
class StepAdmin(Gated):
    owner = "job"
    list_display = ["__str__", "job", "job__workflow"]
    list_filter = ["kind", "job__workflow"]
    search_fields = ["kind", "settings", "job__name"]
    autocomplete_fields = ["job"]


@admin.register(Dependency)
class DependencyAdmin(Gated):
    owner = "job"
    list_display = ["__str__", "job", "job__workflow"]
    list_filter = ["kind", "job__workflow"]
    search_fields = ["source", "job__name"]
    autocomplete_fields = ["job"]


@admin.register(Revision)
class RevisionAdmin(ModelAdmin):
    list_display = ["workflow", "version", "note", "changes", "author", "saved_at"]
    list_filter = ["saved_at", "author", "workflow"]
    search_fields = ["workflow__name", "note", "changes"]
    ordering = ["-saved_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
