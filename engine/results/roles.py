"""Which of an output's columns are keys, and which are measures: aggregates, or made of them.

A type can't tell a status code from a count, but the steps that made a column can.
"""

from collections.abc import Mapping

from engine.frozen import frozen
from engine.ids import Channel, JobId
from engine.ops import Select, prune
from engine.sql.expressions import Expression
from engine.sql.text import name
from engine.workflow.model import Checked, CheckedJob, CheckedStep, UnionByName


@frozen
class Roles:
    keys: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()
    #: The measure that the rows were last sorted or picked by.
    ranking: tuple[str, ...] = ()

    def after(self, columns: Mapping[str, Expression]) -> "Roles":
        def copies(old: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(c for c, e in columns.items() if any(e.sql in (k, name(k)) for k in old))

        measures = tuple(c for c, e in columns.items() if e.uses.intersection(self.measures))
        return Roles(copies(self.keys), measures, copies(self.ranking))


def of_outputs(checked: Checked, job: CheckedJob) -> dict[str, dict[str, list[str]]]:
    """For each of a job's outputs, the entries that this adds to its report."""
    finder = _Finder(checked.every_job())
    finder.follow(job)
    return {
        output: {key: list(columns) for key, columns in vars(roles).items() if columns}
        for output, roles in finder.outputs.items()
    }


class _Finder:
    def __init__(self, jobs: Mapping[JobId, CheckedJob]) -> None:
        self._jobs, self._rows = jobs, dict[Channel, Roles]()
        self.outputs: dict[str, Roles] = {}

    def follow(self, job: CheckedJob) -> None:
        # A stack of its own, as a chain of jobs may be longer than Python's.
        needed, waiting = {job.id}, [job]
        while waiting:
            for other in set(waiting.pop().upstream) & self._jobs.keys() - needed:
                needed.add(other)
                waiting.append(self._jobs[other])
        for outer in (each for each in self._jobs.values() if each.id in needed):
            for member in (*(outer.loop.jobs if outer.loop else ()), outer):
                self._through(member)

    def _of(self, source: UnionByName) -> Roles:
        first = source.refs[0]
        return self._rows.get(first, Roles()) if isinstance(first, Channel) else Roles()

    def _through(self, job: CheckedJob) -> None:
        roles = self._rows[job.loop.next.rows] if job.loop else self._of(job.source)
        if job.loop and job.loop.rounds_output:
            self.outputs[job.loop.rounds_output] = Roles((*roles.keys, "round"), roles.measures)
        for step in job.steps:
            if write := step.link.output:
                own = self.outputs[write.output] = roles.after(write.columns)
                self._rows[job.output_channel(write)] = own
            else:
                roles = self._after(step, roles)
        self._rows[job.rows] = roles
        if job.keep:
            self.outputs[job.name] = roles

    def _after(self, step: CheckedStep, roles: Roles) -> Roles:
        columns, grouping = step.link.columns, step.link.grouping
        if grouping and step.kind in ("aggregate", "pivot", "reduce"):
            keys = tuple(key for key in grouping.keys if key in columns)
            return Roles(keys, tuple(column for column in columns if column not in keys))
        ops, _ = prune(step.link.ops, frozenset(columns))
        selects = [op for op in ops if isinstance(op, Select)]
        if step.kind in ("sort", "top"):
            used = {c for op in selects if op.clauses for c in op.clauses.uses}
            return Roles(roles.keys, roles.measures, tuple(c for c in roles.measures if c in used))
        if step.side:
            theirs = self._of(step.side).measures
            return Roles(roles.keys, tuple(c for c in columns if c in (*roles.measures, *theirs)))
        if step.kind == "sql" and step.link.combiner:
            grouped = [
                op.clauses.uses for op in selects if op.clauses and "GROUP" in op.clauses.sql
            ]
            keys = tuple(c for c in columns if grouped and c in grouped[-1])
            return Roles(keys, tuple(c for c in columns if c not in keys)) if keys else Roles()
        for select in selects:
            roles = roles.after(select.columns)
        return roles
