"""What each job's answer depends on, of the things that are not known about an input."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from engine.ids import JobId
from engine.inputs import Source, Widen
from engine.ops import Columns, only
from engine.planner.explain import all_stages
from engine.planner.passes import plan
from engine.planner.plan import Passes, Plan, Scan
from engine.storage.errors import Place
from engine.task.messages import Failure
from engine.workflow.model import Checked

#: Checks the workflow again, with each way of reading these inputs changed by the function.
Examine = Callable[[Collection[str], Callable[[Source], Source]], Checked]
_PROBE = "_a column that turns up late"


def stops(checked: Checked, planned: Plan, examine: Examine) -> dict[JobId, Failure]:
    """The jobs that read something ambiguous, which fail before they read anything."""
    found: dict[JobId, Failure] = {}
    jobs = checked.every_job()

    @functools.cache
    def taking_text(name: str, column: str) -> Collection[JobId]:
        """A job that is valid only if the column holds numbers has said that it does."""
        return examine([name], functools.partial(_with_text, column)).jobs

    for name in checked.inputs:
        for job, read in readers(planned, name):
            source = checked.source_for(jobs[job], name)
            for each in (a for a in source.ambiguities if a.bears_on(only(source.columns, read))):
                if not each.unless_numeric or job.outermost in taking_text(name, str(each.column)):
                    found.setdefault(job, Failure.of(job, each.message, each.place))
    return found


def without_unused_late_columns(checked: Checked, passes: Passes, examine: Examine) -> Checked:
    """A JSON key that turns up late restarts the scan, which is wasted if no job passes it on."""
    names = [n for n, source in checked.inputs.items() if source.format in ("json", "jsonl")]
    names = [name for name in names if checked.inputs[name].estimated_size > 2**20]
    if not names:
        return checked
    probed = examine(names, functools.partial(_with_text, _PROBE))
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


def _with_text(column: str, source: Source) -> Source:
    return source.widened(Widen({column: "VARCHAR"}, Place("", None), ""))
