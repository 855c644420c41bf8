"""The admin edits rows directly, so the gate judges the document that they then make."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from mrweb.accounts import gate
from mrweb.workflows import admin_forms, renaming, saving
from mrweb.workflows.models import Dependency, Job, Revision, Step, Workflow

NOTE = "Changed in the admin"
TYPED = ("name", "description", "kind", "source", "settings")


def _workflow_of(row: Workflow | Job | Step | Dependency) -> Workflow:
    if isinstance(row, Workflow):
        return row
    return row.workflow if isinstance(row, Job) else row.job.workflow


class Record:
    """What happened can't be added to or changed. A run's document is code to be run again."""

    def has_add_permission(self, request: HttpRequest, obj: models.Model | None = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: models.Model | None = None) -> bool:
        return False


class Gated(admin.ModelAdmin[Any]):
    """Makes each change one new version of the workflow. Django holds the transaction."""

    form: Any = admin_forms.PartForm
    #: The row that this one is part of. Moving it would change two workflows at once.
    owner: str | None = None

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*self.readonly_fields, *([self.owner] if obj and self.owner else [])]

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if request.method != "POST" or not self.has_change_permission(request):
            return super().changeform_view(request, object_id, *args, **kwargs)
        try:
            with transaction.atomic():
                if object_id and not self._lock(request, object_id):
                    return self._gone(request)
                return super().changeform_view(request, object_id, *args, **kwargs)
        except ValidationError as error:
            refusal, status = " ".join(error.messages), 200
        except PermissionDenied as error:
            refusal, status = str(error) or "You may not do this.", 403
        request.META["mrweb.refusal"] = refusal
        response = super().changeform_view(request, object_id, *args, **kwargs)
        response.status_code = status
        return response

    def _lock(self, request: HttpRequest, object_id: str) -> bool:
        """Keeps other saves out between the form's check and its save. False if the row is gone."""
        if row := self.get_object(request, object_id):
            Workflow.objects.select_for_update().filter(pk=_workflow_of(row).pk).first()
        return row is not None

    def _gone(self, request: HttpRequest) -> HttpResponse:
        sent = [(key, text) for key, text in request.POST.items() if "__prefix__" not in key]
        typed = [(key, text) for key, text in sent if text and key.endswith(TYPED)]
        context = {"title": "Nothing was saved", "opts": self.opts, "typed": typed}
        context |= self.admin_site.each_context(request)
        return render(request, "admin/workflows/gone.html", context, status=409)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, *args, **kwargs)  # a new class for each request
        form.refusal = request.META.get("mrweb.refusal", "")
        return form

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if isinstance(obj, Workflow) and not change:
            obj.pk = Workflow.objects.create(created_by=gate.user_of(request)).pk
        stored = Workflow.objects.get(pk=_workflow_of(obj).pk)
        form.document_before = saving.begin_change(stored)
        form.names_before = renaming.names_in(stored)
        own = ["name", "description", "settings"] if isinstance(obj, Workflow) else None
        obj.save(update_fields=own)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        workflow = Workflow.objects.get(pk=_workflow_of(form.instance).pk)
        renaming.follow_renames(workflow, form.names_before)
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


class Inline(admin.TabularInline[Any, Any]):
    form = admin_forms.PositionedForm
    extra = 0
    formfield_overrides = {models.TextField: {"widget": forms.Textarea({"rows": 2, "cols": 48})}}


class JobInline(Inline):
    model = Job
    formset = admin_forms.JobFormSet
    fields = ["name", "position", "settings", "loop"]
    readonly_fields = ["loop"]
    show_change_link = True


class StepInline(Inline):
    model = Step
    fields = ["position", "kind", "settings"]


class DependencyInline(Inline):
    model = Dependency
    fields = ["position", "kind", "source"]


@admin.register(Workflow)
class WorkflowAdmin(Gated):
    form = admin_forms.WorkflowForm
    list_display = ["__str__", "version", "created_by", "updated_at"]
    list_filter = ["updated_at", "created_by"]
    search_fields = ["name", "description", "jobs__name"]
    readonly_fields = ["version", "created_by", "created_at", "updated_at"]
    inlines = [JobInline]


@admin.register(Job)
class JobAdmin(Gated):
    form = admin_forms.JobForm
    owner = "workflow"
    list_display = ["name", "loop", "workflow"]
    list_filter = ["workflow"]
    list_select_related = ["loop__workflow", "workflow"]
    search_fields = ["name", "workflow__name"]
    ordering = ["workflow", "position", "pk"]
    autocomplete_fields = ["workflow", "loop"]
    inlines = [DependencyInline, StepInline]


@admin.register(Step)
class StepAdmin(Gated):
    owner = "job"
    list_display = ["__str__", "job"]
    list_filter = ["kind", "job__workflow"]
    search_fields = ["kind", "settings", "job__name"]
    autocomplete_fields = ["job"]


@admin.register(Dependency)
class DependencyAdmin(Gated):
    owner = "job"
    list_display = ["__str__", "job"]
    list_filter = ["kind", "job__workflow"]
    search_fields = ["source", "job__name"]
    autocomplete_fields = ["job"]


@admin.register(Revision)
class RevisionAdmin(Record, admin.ModelAdmin[Any]):
    list_display = ["workflow", "version", "note", "changes", "author", "saved_at"]
    list_filter = ["saved_at", "author", "workflow"]
    search_fields = ["workflow__name", "note", "changes"]
    ordering = ["-saved_at"]
