from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Prefetch
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from mrweb.accounts import gate
from mrweb.alerts import sending
from mrweb.alerts.models import MAX_MINUTES, UNSENT, Alert, Channel, Rule
from mrweb.runs.forms import chosen_workflow
from mrweb.workflows.models import Workflow

PAGE = 50


class RuleForm(forms.ModelForm[Rule]):
    class Meta:
        model = Rule
        fields = [
            *("channels", "failure", "recovery", "checks"),
            *("late_minutes", "overlong_minutes", "by_hand"),
        ]
        widgets = {
            "channels": forms.CheckboxSelectMultiple,
            "late_minutes": forms.NumberInput({"max": MAX_MINUTES, "placeholder": "Never"}),
            "overlong_minutes": forms.NumberInput({"max": MAX_MINUTES, "placeholder": "Never"}),
        }


@require_safe
def alert_list(request: HttpRequest) -> HttpResponse:
    if workflow := chosen_workflow(request):
        return redirect("alerts:rule", workflow.pk)
    rules = Rule.objects.select_related("workflow").order_by(Lower("workflow__name"))
    alerts = Alert.objects.select_related("channel").defer("channel__url")
    context = {
        "page": Paginator(alerts, PAGE).get_page(request.GET.get("page")),
        "channels": Channel.objects.defer("url").prefetch_related(Prefetch("rules", rules)),
        "unsent": Alert.objects.filter(UNSENT).count(),
        "choices": Workflow.objects.only("name").order_by(Lower("name")),
    }
    return render(request, "alerts/list.html", context)


@gate.needs(gate.Role.EDITOR)
@transaction.atomic
def rule(request: HttpRequest, pk: int) -> HttpResponse:
    workflow = get_object_or_404(Workflow, pk=pk)
    form = RuleForm(request.POST if request.method == "POST" else None, instance=Rule.of(workflow))
    if form.is_valid():
        names = ", ".join(map(str, form.save().channels.all()))
        messages.success(request, f"Alerts of {workflow} go to {names or 'no channel'}.")
        return redirect("alerts:list")
    return render(request, "alerts/rule.html", {"form": form, "workflow": workflow})


@require_POST
def retry(request: HttpRequest) -> HttpResponse:
    if sending.send_again(Alert.objects.all()):
        messages.info(request, "They are being sent again.")
    return redirect("alerts:list")


@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    gate.require_admin(request)
    test_and_tell(request, get_object_or_404(Channel, pk=pk))
    return redirect("alerts:list")


def test_and_tell(request: HttpRequest, channel: Channel) -> None:
    if fault := sending.test(channel):
        messages.error(request, f"The test was not sent to {channel}. {fault}")
    else:
        messages.success(request, f"A test was sent to {channel}.")
