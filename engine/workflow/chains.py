"""Expands each `use` step into its chain's steps, before anything is bound or planned.

So the rest of the engine knows no chains, and jobs that use one share its work like any equal
steps. A `Place` remembers where each step was written, for messages and for the designer.
"""

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from engine import limits
from engine.errors import DocumentPath, Invalid, Problem, choices
from engine.sql.text import literal
from engine.sql.types import lookup
from engine.steps.builtin.use import Use
from engine.steps.registry import is_code
from engine.steps.settings import check_name
from engine.workflow import edit, params
from engine.workflow.model import Place
from engine.workflow.names import noting
from engine.workflow.spec import Faults, parse_step, step_kind, validate

_REFERENCE = re.compile(r"\$(\w+)")
_EXPRESSIONS = ("expression", "expressions", "query")


class ChainSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    description: str | None = None
    params: dict[str, Any] | None = None
    steps: list[Any] = Field(description="Give the chain's steps.")


@dataclass
class Expansion:
    #: Its jobs have no `use` step but those that can't be expanded.
    document: dict[str, Any]
    #: Of each step, by the path of its job.
    places: dict[DocumentPath, list[Place]] = field(default_factory=dict)
    #: Their paths lead into the expanded document.
    problems: list[Problem] = field(default_factory=list)
    #: The workflow's parameters whose values were written into settings that take no SQL.
    fixed: set[str] = field(default_factory=set)
    #: It stopped at the limit. A part of the document may then expand to steps that aren't here.
    is_cut: bool = False

    def as_written(self, problems: list[Problem]) -> list[Problem]:
        """The expansion's problems and these, each placed at the step that the user wrote."""
        unexpanded = {self._step_of(problem) for problem in self.problems} - {None}
        others = [problem for problem in problems if self._step_of(problem) not in unexpanded]
        return [self._placed(problem) for problem in (*self.problems, *others)]

    def _step_of(self, problem: Problem) -> DocumentPath | None:
        for length in (2, 5):
            job, rest = problem.path[:length], problem.path[length:]
            if job in self.places and len(rest) > 1 and rest[0] == "steps":
                return problem.path[: length + 2]
        return None

    def _placed(self, problem: Problem) -> Problem:
        if (step := self._step_of(problem)) is None:
            return problem
        job, rest = step[:-2], problem.path[len(step) :]
        place = self.places[job][int(step[-1])]
        if not place.through:
            return replace(problem, path=(*job, "steps", place.index, *rest))
        chain, index = place.through[-1]
        inside = ", ".join(filter(None, [place.inside(problem.step_kind), Problem(rest, "").where]))
        return replace(
            problem,
            path=(*job, "steps", place.index),
            step_kind="use",
            message=f"{inside}: {problem.message}",
            defined_at=("chains", chain, "steps", index, *rest),
        )


def expand(bundled: Mapping[str, Any], values: Mapping[str, object] | None = None) -> Expansion:
    """Takes any draft. `values` are those of the workflow's parameters, by default the defaults.

    They never reach a code step, so the code is the same for all values, and can be judged once.
    """
    document = copy.deepcopy(dict(bundled))
    if values is None:
        values, _ = params.examine(edit.section(document, "params"), {})
    expander = _Expander(Expansion(document), values)
    for name, chain in edit.section(document, "chains").items():
        expander.define(name, chain)
    for path, job in edit.placed_jobs(document):
        if isinstance(job.get("steps"), list):
            expander.job(path, job)
    return expander.made


@dataclass
class _Expander:
    made: Expansion
    values: Mapping[str, object]
    #: None for one that is malformed.
    chains: dict[str, ChainSpec | None] = field(default_factory=dict)
    #: What expanding may still make. Chains that each use the next twice grow exponentially.
    budget: int = limits.EXPANDED_BYTES

    def define(self, name: str, chain: object) -> None:
        with noting(self.made.problems, ("chains", name)):
            if lookup(name, self.chains):
                raise Invalid("another chain has this name, in another letter case.")
            self.chains[name] = None
            spec = validate(ChainSpec, chain)
            try:
                for each in (name, *(spec.params or ())):
                    check_name(each)
            except ValueError as error:
                raise Invalid(str(error)) from None
            self.chains[name] = spec

    def job(self, path: DocumentPath, job: dict[str, Any]) -> None:
        steps, places = list[object](), list[Place]()
        for index, written in enumerate(job["steps"]):
            for step, place, faults in self.steps(written, Place(index)):
                at = (*path, "steps", len(steps))
                self.made.problems += [
                    Problem((*at, *fault.path), fault.message, step_kind(step)) for fault in faults
                ]
                steps.append({"use": {}} if faults else step)
                places.append(place)
                if self.budget < 0 and faults:
                    break
        job["steps"], self.made.places[path] = steps, places

    def steps(self, step: object, place: Place) -> Iterator[tuple[object, Place, list[Invalid]]]:
        if step_kind(step) != "use":
            yield step, place, []
            return
        try:
            name, chain, arguments = self.called(step, place)
        except (Invalid, Faults) as error:
            yield step, place, error.faults if isinstance(error, Faults) else [error]
            return
        for index, written in enumerate(chain.steps):
            inner = replace(place, through=(*place.through, (name, index)))
            try:
                filled = _Filling(self, arguments).step(written)
            except Invalid as error:
                yield written, inner, [error]
            else:
                yield from self.steps(filled, inner)

    def spend(self, value: object) -> None:
        self.budget -= 100 + len(str(value))
        if self.budget < 0:
            self.made.is_cut = True
            raise Invalid(f"the chains expand to over {limits.EXPANDED_BYTES:,} bytes. Use fewer.")

    def called(self, step: object, place: Place) -> tuple[str, ChainSpec, dict[str, Any]]:
        use = parse_step(step)
        assert isinstance(use, Use)
        if (name := lookup(use.chain, self.chains)) is None:
            hint = choices(use.chain, self.chains, "chains")
            raise Invalid(f"there is no chain {use.chain}.{hint}", "chain")
        if (chain := self.chains[name]) is None:
            raise Invalid(f"the chain {name} has a problem of its own.")
        callers = [caller for caller, _ in place.through]
        if name in callers:
            cycle = ", which uses ".join([*callers[callers.index(name) + 1 :], name])
            raise Invalid(f"the chains form a cycle: {name} uses {cycle}. Remove one link.")
        if len(callers) >= limits.CHAIN_DEPTH:
            raise Invalid(f"chains are nested more than {limits.CHAIN_DEPTH} deep.")
        arguments = dict(chain.params or {})
        for key, value in use.params.items():
            if (declared := lookup(key, arguments)) is None:
                hint = choices(key, arguments, "parameters")
                raise Invalid(f"the chain {name} has no such parameter.{hint}", "params", key)
            arguments[declared] = value
        for key, value in arguments.items():
            if value is None:
                raise Invalid(f"the chain {name} has no default for {key}. Give it.", "params")
        return name, chain, {key.lower(): value for key, value in arguments.items()}


@dataclass
class _Filling:
    """Puts a use's arguments into one step of its chain.

    An argument such as "$floor" is a *reference*: it passes on a parameter of the workflow.
    """

    expander: _Expander
    arguments: Mapping[str, Any]
    kind: str = ""

    def step(self, written: object) -> object:
        self.expander.spend(written)
        step, self.kind = copy.deepcopy(written), step_kind(written) or ""
        for entry in list(edit.step_entries(step)):
            value = entry.holder[entry.key]
            is_group = entry.widget == "group" and isinstance(value, dict)
            if not is_group and entry.widget not in ("chain", "python", "files", "code_file"):
                entry.holder[entry.key] = self.value(value, entry, entry.widget in _EXPRESSIONS)
        return step

    def value(self, value: object, entry: edit.Entry, is_expression: bool) -> object:
        if isinstance(value, list):
            return [self.value(item, entry, is_expression) for item in value]
        if isinstance(value, dict):
            is_expression = is_expression or entry.widget in ("selection", "grouping")
            return {self.spliced(k): self.value(v, entry, is_expression) for k, v in value.items()}
        if not isinstance(value, str):
            return value
        whole = _REFERENCE.fullmatch(value)
        if whole and whole[1].lower() in self.arguments:
            given = self.argument(whole[1])
            if not (is_expression and isinstance(given, str)):
                stays = self.kind == "use" or entry.widget in ("number", "fields")
                return given if stays or not _is_reference(given) else self.looked_up(given)
        if entry.role == "sql":
            return edit.replace_params(self.spliced(value), self.as_sql)
        return self.spliced(value)

    def argument(self, name: str) -> Any:
        self.expander.spend(given := self.arguments[name.lower()])
        return copy.deepcopy(given)

    def looked_up(self, reference: str) -> object:
        if is_code(self.kind):
            raise Invalid(f"{reference} can't set a code step. The code can read ctx.params.")
        if (name := lookup(reference[1:], self.expander.values)) is None:
            hint = choices(reference[1:], self.expander.values, "parameters")
            raise Invalid(f"there is no parameter {reference[1:]}.{hint}")
        self.expander.made.fixed.add(name)
        value = self.expander.values[name]
        return value if isinstance(value, int | float) else str(value)

    def as_sql(self, name: str) -> str | None:
        if name.lower() not in self.arguments:
            return None
        given = self.argument(name)
        return str(given) if _is_reference(given) else _constant(given, name)

    def spliced(self, text: str) -> str:
        def spelled(found: re.Match[str]) -> str:
            if found[1].lower() not in self.arguments:
                return found[0]
            given = self.argument(found[1])
            if _is_reference(given) or isinstance(given, list | dict):
                raise Invalid(f"{found[0]} takes plain text, and is given {given}.")
            return str(given).lower() if isinstance(given, bool) else str(given)

        return edit.PATH_PARAMETER.sub(spelled, text)


def _is_reference(value: object) -> bool:
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value))


def _constant(value: object, name: str) -> str:
    """SQL for an argument, which has the type that a workflow's parameter would."""
    if isinstance(value, list):
        return f"[{', '.join(_constant(item, name) for item in value)}]"
    typed, problems = params.examine({name: value}, {})
    if problems:
        raise Invalid(f"${name} can't stand in an expression: {problems[0].message}")
    return literal(typed[name])
