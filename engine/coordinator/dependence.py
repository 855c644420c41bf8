"""What each job's answer depends on, of the things that are not known about an input."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from engine.ids import JobId
from engine.inputs import Ambiguity, Source, Widen
from engine.ops import Columns, only
from engine.planner.explain import all_stages
from engine.planner.passes import plan
from engine.planner.plan import Passes, Plan, Scan
from engine.storage.errors import Place
from engine.task.messages import Failure
from engine.workflow.model import Checked

#: Checks the workflow again, with these inputs.
Examine = Callable[[Mapping[str, Source]], Checked]
_PROBE = "_a column that turns up late"


def stops(checked: Checked, planned: Plan, examine: Examine) -> dict[JobId, Failure]:
    """The jobs that read something ambiguous, which fail before they read anything."""
    found: dict[JobId, Failure] = {}
    for name, source in checked.inputs.items():
        for each in source.ambiguities:
            jobs = [
                j for j, read in readers(planned, name) if each.bears_on(only(source.columns, read))
            ]
            if jobs and each.unless_numeric:
                jobs = _that_take_text(jobs, each, checked, name, examine)
            for job in jobs:
                found.setdefault(job, Failure.of(job, each.message, each.place))
    return found


def without_unused_late_columns(checked: Checked, passes: Passes, examine: Examine) -> Checked:
    """A JSON key that turns up late restarts the scan, which is wasted if no job passes it on."""
    names = [n for n, source in checked.inputs.items() if source.format in ("json", "jsonl")]
    names = [name for name in names if checked.inputs[name].estimated_size > 2**20]
    if not names:
        return checked
    probed = examine(checked.inputs | {n: _with_text(checked.inputs[n], _PROBE) for n in names})
    if probed.problems:
        return checked
    planned, inputs = plan(probed, passes), dict(checked.inputs)
    for name in names:
        if not any(_PROBE in read for _, read in readers(planned, name)):
            recipe = replace(inputs[name].recipe, late_columns=False)
            inputs[name] = replace(inputs[name], recipe=recipe)
    return replace(checked, inputs=inputs)


def readers(planned: Plan, name: str) -> Iterator[tuple[JobId, Columns]]:
    for stage, _ in all_stages(planned):
        if stage.source == Scan(name):
            yield from stage.program.columns.items()


def _that_take_text(
    jobs: list[JobId], ambiguity: Ambiguity, checked: Checked, name: str, examine: Examine
) -> list[JobId]:
    """A job that is valid only if the column holds numbers has said that it does."""
    as_text = examine(
        checked.inputs | {name: _with_text(checked.inputs[name], str(ambiguity.column))}
    )
    return [job for job in jobs if (job.loop or job) in as_text.jobs]


def _with_text(source: Source, column: str) -> Source:
    return source.widened(Widen({column: "VARCHAR"}, Place("", None), ""))
