import csv
import io
import json
from collections.abc import Callable
from typing import Any, cast, get_args

from django import forms
from django.http import QueryDict

from engine import FormatName, InputSpec
from mrweb.datasets import store, usage
from mrweb.datasets.models import Dataset, validate_options

TYPES = [
    "varchar",
    "bigint",
    "double",
    "decimal(18,2)",
    "boolean",
    "date",
    "timestamp",
    "time",
    "interval",
]
_MARKS = {"\t": "tab", " ": "space", "": "none"}


def _choice(*values: str) -> forms.ChoiceField:
    return forms.ChoiceField(choices=[("", "Detect"), *((v, v) for v in values)])


def _labelled(label: str, **choices: str) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[("", "Detect"), *choices.items()])


class OptionsForm(forms.Form):
    """Reading options. An empty field leaves its option to detection."""

    format = _choice(*get_args(FormatName))
    encoding = forms.CharField()
    separator = forms.CharField()
    quote = forms.CharField()
    header = _choice("yes", "no")
    skip = forms.IntegerField(min_value=0, label="Lines to skip")
    decimal = forms.ChoiceField(choices=[("", "Detect"), (".", "point"), (",", "comma")])
    date_format = forms.CharField()
    nulls = forms.CharField(label="No value")
    last_line = forms.IntegerField(min_value=1)
    extra_rows = _labelled("Totals and notes", keep="keep", drop="leave out")
    short_rows = _labelled("Short rows", fill="fill with null", reject="bad records")
    row_names = _labelled("Unnamed column", yes="the first", no="the last")
    merged_cells = _labelled("Merged cells", repeat="repeat", once="count once")
    sheet = forms.CharField()
    sheet_column = forms.CharField()
    escape = forms.CharField()
    file_column = forms.CharField()
    line_column = forms.CharField()
    record_start = forms.CharField(strip=False)
    columns = forms.CharField(
        label="Columns, without a header",
        widget=forms.Textarea({"rows": 2, "placeholder": "A line each, such as\ncity: varchar"}),
    )
    all_text = forms.BooleanField(label="Read every column as text")

    def __init__(self, dataset: Dataset, data: QueryDict | None = None) -> None:
        saved = dataset.options
        initial = {key: _spelled(key, value) for key, value in saved.items()}
        super().__init__(data, initial=initial | {"all_text": saved.get("types") == "varchar"})
        if dataset.table:
            self.fields = {"all_text": self.fields["all_text"]}
        for key, field in self.fields.items():
            field.required = False
            if key in InputSpec.model_fields:
                field.widget.attrs["title"] = InputSpec.model_fields[key].description
        if data is not None:
            pairs = zip(data.getlist("column"), data.getlist("type"), strict=False)
            self.types = {column: type_ for column, type_ in pairs if type_}
        else:
            self.types = saved["types"] if isinstance(saved.get("types"), dict) else {}

    def show_detected(self, detected: dict[str, Any]) -> None:
        for key, value in detected.items():
            field = self.fields.get(key)
            if field is None or self[key].value() not in (None, ""):
                continue
            text = str(_spelled(key, value))
            if isinstance(field, forms.ChoiceField):
                _, *choices = cast(list[tuple[str, str]], field.choices)
                field.choices = [("", f"({dict(choices).get(text, text)})"), *choices]
            else:
                field.widget.attrs["placeholder"] = text

    def clean(self) -> dict[str, Any]:
        given = {key: value for key, value in self.cleaned_data.items() if value not in (None, "")}
        types = "varchar" if given.pop("all_text") else self.types
        options = {key: _READERS[key](v) if key in _READERS else v for key, v in given.items()}
        options |= {"types": types} if types else {}
        validate_options(json.dumps(options))
        return options


def _read_columns(text: str) -> dict[str, str]:
    lines = (line.strip() for line in text.splitlines() if line.strip())
    pairs = (line.rsplit(":", 1) if ":" in line else (line, "varchar") for line in lines)
    return {name.strip(): type_.strip() for name, type_ in pairs}


_READERS: dict[str, Callable[[Any], object]] = {
    "header": lambda text: text == "yes",
    "nulls": lambda text: next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)),
    "row_names": lambda text: text == "yes",
    # No sheet has a slash in its name.
    "sheet": lambda text: [name.strip() for name in text.split("/")] if "/" in text else text,
    "columns": _read_columns,
}


def _spelled(key: str, value: Any) -> object:
    """An option as its field shows it, and `_READERS` reads it back."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return "\n".join(f"{name}: {type_}" for name, type_ in value.items())
    if isinstance(value, list) and key == "sheet":
        return " / ".join(value)
    if isinstance(value, list):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value)
        return line.getvalue()
    return _MARKS.get(value, value) if key in ("separator", "quote", "escape") else value


class AboutForm(forms.ModelForm[Dataset]):
    class Meta:
        model = Dataset
        fields = ["name", "path", "description"]
        widgets = {"description": forms.Textarea({"rows": 3})}

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.old_name = self.instance.name
        if not self.instance.path:
            self.fields.pop("path", None)
        elif path := self.fields.get("path"):
            path.required, path.label, path.help_text = True, "File, folder or glob", ""

    def clean_path(self) -> str:
        path: str = self.cleaned_data["path"]
        if path != self.instance.path:
            store.files_at_path(Dataset(path=path, connection=self.instance.connection))
        return path

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.instance.pk:
            usage.check_renaming(self.instance, name)
        return name
