"""The forward pass: a stage that would only copy rows into a shuffle hands on their files."""

import collections
from collections.abc import Sequence
from dataclasses import replace

from engine.ops import ChannelWrite
from engine.planner.plan import ChannelRead
from engine.planner.stages import Branch


def copying(branches: Sequence[Branch]) -> dict[Branch, ChannelWrite]:
    """The branches that do nothing but put stored rows into a shuffle."""
    stores = [op for branch in branches for op, _ in branch.chain if isinstance(op, ChannelWrite)]
    # A shuffle's files must all have the same columns, which those of two sources may not.
    writers = collections.Counter(store.channel for store in stores)
    return {
        branch: op
        for branch in branches
        if isinstance(branch.source, ChannelRead) and len(branch.chain) == 1
        for op, _ in branch.chain
        if isinstance(op, ChannelWrite) and "#" in op.channel and writers[op.channel] == 1
    }


def partition_for_readers(branches: Sequence[Branch], previous: str, next_: str) -> None:
    """Makes a round's jobs store their rows in the partitions that a later join wants."""
    for reader, wanted in copying(branches).items():
        assert isinstance(reader.source, ChannelRead)
        channel = next_ if reader.source.channel == previous else reader.source.channel
        for writer in branches:
            job = writer.job
            if job.id != channel or job.ordered or job.columns != reader.source.columns:
                continue
            for index, (op, origin) in enumerate(writer.chain):
                if isinstance(op, ChannelWrite) and op.channel == channel and wanted.hashed_by:
                    dealt = replace(
                        op, partitioning=wanted.partitioning, partitions=wanted.partitions
                    )
                    writer.chain[index] = dealt, origin
