from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from mrweb.accounts import gate
from mrweb.datasets import usage
from mrweb.datasets.forms import AboutForm
from mrweb.datasets.models import Dataset
from mrweb.sizes import size
from mrweb.workflows.models import workflows_using


@admin.register(Dataset)
class DatasetAdmin(admin.ModelAdmin[Dataset]):
    form = AboutForm
    list_display = ["name", "where", "file_count", "size", "created_by", "created_at"]
    list_filter = [("path", admin.EmptyFieldListFilter), "created_by", "created_at"]
    list_select_related = ["created_by", "connection", "workflow"]
    search_fields = ["name", "description", "path"]
    readonly_fields = ["path", "connection", "table", "workflow", "output"]
    readonly_fields += ["file_count", "size", "created_by", "created_at"]
    fields = ["name", "description", "options_json", *readonly_fields]

    @admin.display(ordering="bytes")
    def size(self, dataset: Dataset) -> str:
        return size(dataset.bytes)

    def save_model(self, request: HttpRequest, obj: Dataset, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        usage.follow_rename(gate.user_of(request), form.old_name, obj.name)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False  # a dataset comes with its files, from the Datasets page or the API

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Workflows and runs name a dataset without a foreign key, but protect it all the same."""
        deleted, counts, lacking, protected = super().get_deleted_objects(objs, request)
        for dataset in objs:
            protected += map(
                str, [*workflows_using(dataset.name), *usage.active_runs(dataset.name)]
            )
        return deleted, counts, lacking, protected
