"""Lets a step use a column, or a part of one, that first appears after an input's sample."""

import json
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from engine.errors import Problem
from engine.inputs import Source
from engine.inputs.detect import late
from engine.workflow.model import Checked

_KEPT = 16
#: What the last searches found, by each input's origin, and how many seconds they were given.
_searched: OrderedDict[object, tuple[Source, float]] = OrderedDict()


def with_late_columns(
    checked: Checked,
    document: Mapping[str, Any],
    examine: Callable[[Mapping[str, Source]], Checked],
    seconds: float,
) -> Checked:
    """Reads on in each input that may hold what a step lacks, until the problem is gone."""
    for name in checked.inputs:
        source = checked.inputs[name]
        if not _may_cure(source, checked.problems, document):
            continue
        known, given = _searched.pop(source.origin, (source, 0.0))
        if known.recipe != source.recipe:
            checked = examine(checked.inputs | {name: known})
        if given < seconds and _may_cure(known, checked.problems, document):
            deadline = time.monotonic() + seconds
            for known in late.discoveries(known, deadline):  # noqa: B020
                checked = examine(checked.inputs | {name: known})
                if not _may_cure(known, checked.problems, document):
                    break
            else:
                given = seconds if time.monotonic() > deadline else math.inf
        _searched[source.origin] = known, given
        if given < math.inf:
            checked.problems = [
                replace(p, provisional=True) if _may_cure(known, [p], document) else p
                for p in checked.problems
            ]
        if len(_searched) > _KEPT:
            _searched.popitem(last=False)
    return checked


def _may_cure(source: Source, problems: list[Problem], document: Mapping[str, Any]) -> bool:
    for problem in problems:
        if problem.lacks_column and late.may_gain_columns(source):
            return True
        if problem.step_kind and (columns := late.open_columns(source)):
            job = json.dumps(document["jobs"][problem.path[1]], ensure_ascii=False, default=str)
            if any(column.lower() in job.lower() for column in columns):
                return True
    return False
