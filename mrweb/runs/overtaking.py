"""Whether a later run has delivered to where a retried delivery would put its older rows."""

import json

from django.db.models import Q

import engine
from engine import edit
from mrweb.runs.models import Run


def objection(run: Run) -> str:
    """Why the rows that it has yet to deliver are too old for that, or "" if they aren't."""
    first = run.origin
    owed = [
        e for e in run.delivery_reports if e["status"] not in ("succeeded", "dependency_failed")
    ]
    partitioned = {o.name for o in first.outputs.all() if json.loads(o.layout)["partition_by"]}
    later = Run.objects.listed().filter(workflow=run.workflow_id or 0, pk__gt=first.pk)
    of_older = Q(redelivers=True, as_of__lte=first.as_of or first.created_at)
    for other in later.exclude(of_older).exclude(deliveries="[]"):
        made = [e["to"] for e in other.delivery_reports if e["status"] in ("succeeded", "running")]
        for each in owed:
            if each["to"] not in made or each["to"].get("mode") == "append":
                continue
            is_keyed = each["to"].get("replace_by") or each["output"] in partitioned
            if not (is_keyed and _are_apart(run, other)):
                return (
                    f"Run {other.pk} has since delivered to {engine.described(each['to'])}, and "
                    "this run's older rows would replace that. Resume it, to deliver current ones."
                )
    return ""


def _are_apart(*runs: Run) -> bool:
    """Rows that are replaced by key or by partition are taken to differ when the parameters do."""
    one, other = (
        engine.resolve_params(edit.section(json.loads(run.document), "params"), run.param_values)
        for run in runs
    )
    return any(one[name] != other[name] for name in one.keys() & other.keys())
