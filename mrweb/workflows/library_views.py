from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from mrweb.accounts import gate
from mrweb.workflows import library, library_changes
from mrweb.workflows.models import NAME_LENGTH, LibraryFile

_SHOWN_REVISIONS = 50
_STARTER = "chains:\n  cleaned:\n    steps:\n      - distinct\n"


class FileForm(forms.Form):
    path = forms.CharField(
        max_length=NAME_LENGTH,
        validators=[library.check_path],
        widget=forms.TextInput({"class": "mono", "placeholder": "lib/cleaning.yaml"}),
    )
    text = forms.CharField(
        required=False,
        strip=False,
        widget=forms.Textarea({"class": "mono", "rows": 16, "spellcheck": "false", "wrap": "off"}),
    )
    version = forms.IntegerField(widget=forms.HiddenInput)


@require_safe
def file_list(request: HttpRequest) -> HttpResponse:
    users = list(library.users())
    rows = [
        (file, _chain_names(file), [workflow for workflow, paths, _ in users if file.path in paths])
        for file in LibraryFile.objects.all()
    ]
    return render(request, "workflows/library.html", {"rows": rows})


def _chain_names(file: LibraryFile) -> list[str]:
    return list(library.chains_in(file.text)) if library.holds_chains(file.path) else []


@gate.needs(gate.Role.EDITOR)
def new_file(request: HttpRequest) -> HttpResponse:
    return _page(request, LibraryFile(text=_STARTER))


def file_page(request: HttpRequest, pk: int) -> HttpResponse:
    return _page(request, get_object_or_404(LibraryFile, pk=pk))


def _page(request: HttpRequest, file: LibraryFile) -> HttpResponse:
    revisions = list(file.revisions.select_related("author")[:_SHOWN_REVISIONS]) if file.pk else []
    shown = next((r for r in revisions if str(r.version) == request.GET.get("version")), None)
    initial = {"path": file.path, "text": (shown or file).text, "version": file.version}
    form = FileForm(request.POST if request.method == "POST" else None, initial=initial)
    form.fields["path"].disabled = bool(file.pk)
    form.fields["text"].widget.attrs["readonly"] = not gate.allows(request.user, gate.Role.EDITOR)
    context: dict[str, Any] = {"file": file, "form": form, "revisions": revisions, "shown": shown}
    if form.is_valid():
        try:
            if saved := _save(request, file, form.cleaned_data, context):
                messages.success(request, f"Saved {saved}.")
                return redirect(saved)
        except ValidationError as error:
            form.add_error(None, error)
        except PermissionDenied as error:
            form.add_error(None, str(error))
        except library_changes.StaleFile as error:
            taken = "The library has a file with this path. Choose another."
            form.add_error(None, f"Nothing was saved. {error}" if file.pk else taken)
    own = set(_chain_names(file))
    context["users"] = [
        (workflow, sorted(chains & own))
        for workflow, paths, chains in (library.users() if file.pk else ())
        if file.path in paths
    ]
    return render(request, "workflows/library_file.html", context)


def _save(
    request: HttpRequest, file: LibraryFile, given: dict[str, Any], context: dict[str, Any]
) -> LibraryFile | None:
    """None, with what it would break in `context`, unless the user has seen just that."""
    # A browser sends every line end as CRLF.
    path, text = given["path"], given["text"]
    changes = {path: text if "\r\n" in file.text else text.replace("\r\n", "\n")}
    library_changes.check_storable(changes)
    if given["version"] != (LibraryFile.objects.filter(path=path).first() or file).version:
        raise library_changes.StaleFile(path)
    if library.holds_chains(path) and (problems := library_changes.problems_of(path, changes)):
        raise ValidationError(problems)
    if broken := library_changes.broken_by(changes):
        seen = ",".join(str(workflow.pk) for workflow, _ in broken)
        if request.POST.get("anyway") != seen:
            context |= {"broken": broken, "seen": seen}
            return None
    return library_changes.save_files(gate.user_of(request), changes, {path: given["version"]})[0]


@require_POST
def delete_file(request: HttpRequest, pk: int) -> HttpResponse:
    file = get_object_or_404(LibraryFile, pk=pk)
    try:
        library_changes.delete_file(file)
    except ValidationError as error:
        messages.error(request, error.messages[0])
        return redirect(file)
    messages.success(request, f"Deleted {file}.")
    return redirect("workflows:library")
