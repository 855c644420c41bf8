import re

from django import forms
from django.core.exceptions import ValidationError

from engine import WORKFLOW_BYTES, WorkflowError
from mrweb.datasets.models import Dataset
from mrweb.workflows import exchange
from mrweb.workflows.models import NAME_LENGTH, Document


class StartForm(forms.Form):
    name = forms.CharField(
        max_length=NAME_LENGTH,
        required=False,
        widget=forms.TextInput({"placeholder": "Untitled workflow"}),
    )
    dataset = forms.ModelChoiceField(
        Dataset.objects.order_by("name"),
        to_field_name="name",
        required=False,
        empty_label="Choose later",
    )

    def document(self) -> Document:
        dataset = self.cleaned_data["dataset"]
        inputs = {_input_name(dataset.name): {"dataset": dataset.name}} if dataset else {}
        name = self.cleaned_data["name"] or (dataset.name if dataset else "Untitled workflow")
        return {"format": 1, "name": name, "inputs": inputs, "jobs": {}}


def _input_name(dataset: str) -> str:
    return re.sub(r"^[^A-Za-z]+", "", re.sub(r"[^A-Za-z0-9_]+", "_", dataset)) or "data"


class ImportForm(forms.Form):
    file = forms.FileField(
        label="Workflow file", widget=forms.FileInput({"accept": ".yaml,.yml,.json"})
    )

    def clean_file(self) -> tuple[Document, str]:
        file = self.cleaned_data["file"]
        if file.size > WORKFLOW_BYTES:
            raise ValidationError(f"A workflow may take at most {WORKFLOW_BYTES:,} bytes.")
        try:
            return exchange.read(text := file.read().decode("utf-8-sig")), text
        except UnicodeDecodeError as error:
            raise ValidationError("This file is not UTF-8 text. Save it as UTF-8.") from error
        except WorkflowError as error:
            raise ValidationError(str(error)) from error
