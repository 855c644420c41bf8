"""Random workflows. Each step is tried on the rows so far, so that few jobs end up with none."""

import contextlib
import copy
import itertools
import json
import re
from dataclasses import dataclass, replace

from tests.engine.random_workflows.expressions import PARAMS, Expression, column, scalar
from tests.engine.random_workflows.interpreter import Job, run_jobs
from tests.engine.random_workflows.random_inputs import random_input
from tests.engine.random_workflows.random_steps import Steps, random_source
from tests.engine.random_workflows.values import Undefined

UNTIL = [
    Expression("round >= $limit", "bool", lambda c: c["round"] >= PARAMS["limit"]),
    Expression("passed % 2 = 0", "bool", lambda c: c["passed"] % 2 == 0),
    Expression("passed < round * 4", "bool", lambda c: c["passed"] < c["round"] * 4),
]


@dataclass(frozen=True)
class Workflow:
    inputs: dict
    jobs: dict

    def document(self):
        inputs = {name: input_.document for name, input_ in self.inputs.items()}
        document = {"format": 1, "params": PARAMS, "inputs": inputs, "jobs": self.jobs}
        return json.loads(json.dumps(document, default=lambda expression: expression.sql))

    def files(self):
        return {path: data for i in self.inputs.values() for path, data in i.files.items()}

    def leading_to(self, job):
        """The workflow without the jobs that this one doesn't need."""
        kept = {job}
        for name, document in reversed(self.document()["jobs"].items()):
            if name in kept:
                kept.update(re.findall(r"job\d+", json.dumps(document)))
        return replace(self, jobs={name: job for name, job in self.jobs.items() if name in kept})

    def interpret(self):
        return run_jobs(self.jobs, {name: input_.table for name, input_ in self.inputs.items()})


def retry(attempt, *arguments):
    for _ in range(50):
        with contextlib.suppress(Undefined):
            return attempt(*arguments)
    raise Undefined("nothing fits")


def random_workflow(random):
    return retry(Builder(random).workflow)


class Builder:
    def __init__(self, random):
        self.random, self.serial = random, itertools.count(1)

    def chance(self, probability):
        return self.random.random() < probability

    def workflow(self):
        names = ["left_in", "right_in"][: self.random.randint(1, 2)]
        inputs = {name: random_input(self.random, name) for name in names}
        tables, jobs = {name: input_.table for name, input_ in inputs.items()}, {}
        for _ in range(self.random.randint(2, 5)):
            jobs |= retry(self.loop if self.chance(0.15) else self.job, tables, jobs)
        return Workflow(inputs, jobs)

    def job(self, tables, earlier, inner=False):
        """A new job by its name. Its rows are added to `tables`."""
        # Inputs come up more often, so that more jobs are merged.
        inputs = {name: table for name, table in tables.items() if name.endswith("_in")}
        sources = inputs if not inner and self.chance(0.4) else tables
        document, leading = {"from": random_source(self.random, sources)}, []
        if (plain := [job for job in earlier.values() if "loop" not in job]) and self.chance(0.4):
            twin = self.random.choice(plain)
            document["from"] = twin["from"]
            leading = [step for step in twin["steps"] if "output" not in step]
            leading = leading[: self.random.randint(0, 3)]
        job = Job(tables)
        table, steps = job.source(document["from"]), []
        if table.columns == {"line": "text"} and not leading and self.chance(0.7):
            if not inner and self.chance(0.6):
                document["bad_records"], job.rejects = 1000, []
            table = self.extend(table, job, steps, ["split", "split", "regex"])
            if job.rejects is not None:
                # Only columns in use can make a record bad, and an output uses them all.
                steps.append({"output": Steps(self.random, table, job, self.serial).output(True)})
                job.rejects = None
        for step in leading:
            table = job.apply(table, step)
            steps.append(step)
        return self.finish(document | {"steps": steps}, table, tables, earlier, inner)

    def finish(self, document, table, tables, earlier, inner=False):
        job, steps = Job(tables), document["steps"]
        for _ in range(self.random.randint(0, 3 if inner or "loop" in document else 5)):
            table = self.extend(table, job, steps)
        if len(table.columns) > 2 and self.chance(0.3):
            # Ties among rows that have no order, and then fewer columns than settled them.
            key, *_, kept = table.columns
            picking = [{"distinct": {"by": [key]}}, {"top": {"n": 1, "by": [key], "order": []}}]
            for step in ({"distinct": {}}, self.random.choice(picking), {"select": [kept]}):
                table = job.apply(table, step)
                steps.append(step)
        if not inner and self.chance(0.15):
            document["keep"] = True
        elif self.chance(0.3 if inner else 0.8):
            steps.append({"output": Steps(self.random, table, job, self.serial).output(True)})
        if self.chance(0.6):
            document["reducers"] = self.random.choice([1, 2, 3, 5])
        if self.chance(0.1):
            document["merge"] = False
        if earlier and self.chance(0.1):
            document["after"] = [self.random.choice(list(earlier))]
        named = {f"job{next(self.serial)}": document}
        run_jobs(named, tables)
        return named

    def extend(self, table, job, steps, kinds=None):
        def attempt():
            step = Steps(self.random, table, job, self.serial).any(kinds)
            result = copy.copy(job).apply(table, step)
            if len(result.rows) < len(table.rows) / 4 and self.chance(0.8):
                raise Undefined("too few rows are left")
            steps.append(step)
            return result

        return retry(attempt)

    def loop(self, tables, earlier):
        source = random_source(self.random, tables)
        seed = Job(tables).source(source)
        inside, jobs = tables | {"previous": replace(seed, ordered=False)}, {}
        for _ in range(self.random.randint(1, 3)):
            jobs |= retry(self.job, inside, jobs, True)
        last = list(jobs)[-1]
        restored = {name: self.restore(inside[last], name, k) for name, k in seed.columns.items()}
        jobs[last]["steps"] += [{"select": restored}, {"counter": {"name": "passed"}}]
        loop = {"max_rounds": self.random.choice([1, 2, 3, 3]), "next": last}
        loop |= {"keep_rounds": self.chance(0.4), "jobs": jobs}
        if self.chance(0.6):
            loop["until"] = self.random.choice(UNTIL)
        document, trial = {"from": source, "loop": loop, "steps": []}, dict(tables)
        run_jobs({"trial": document}, trial)
        return self.finish(document, trial["trial"], tables, earlier)

    def restore(self, table, name, kind):
        """An expression that gives `next` a column of `previous`."""
        if table.columns.get(name) == kind and self.chance(0.6):
            return column(table, name)
        return scalar(self.random, table, kind)
