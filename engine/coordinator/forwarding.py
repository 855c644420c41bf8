"""Hands stored files on to a shuffle, where their rows are in its partitions already."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.ops import ChannelWrite
from engine.planner.plan import Stage
from engine.task.messages import ChannelFile, JobResult, TaskResult


def forwarded(stage: Stage, files: Sequence[ChannelFile], folder: Path) -> TaskResult | None:
    """What the stage's tasks would give, or None if they must run."""
    result = TaskResult({job: JobResult() for job in stage.jobs})
    stores = [(n.op, n.origins[0]) for n in stage.program.nodes if isinstance(n.op, ChannelWrite)]
    if not all(_fits(file, store) for store, _ in stores for file in files):
        return None
    for store, origin in stores:
        for file in files:
            # Each reader deletes its own link when it is done.
            link = folder / f"stage-{stage.id}-{uuid.uuid4().hex}"
            try:
                os.link(file.path, link)
            except OSError:  # the file system has no links, or a task will find the file missing
                return None
            stored = (store.channel, origin.branch, replace(file, path=link))
            result.jobs[origin.job].stored.append(stored)
    return result


def _fits(file: ChannelFile, store: ChannelWrite) -> bool:
    if store.hashed_by is None:
        return not store.partitioning.by_range
    return (file.hashed_by, len(file.sections)) == (store.hashed_by, store.partitions)
