"""From some rows of an output back to the inputs' lines, a segment at a time."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from engine.ids import InputId, JobId
from engine.sql.expressions import Expression
from engine.sql.types import FLOATS
from engine.steps.registry import is_code
from engine.trace import boundaries
from engine.trace.answer import Answer, Hop, TraceError
from engine.trace.boundaries import PLACE
from engine.trace.graph import Segment
from engine.trace.replay import Found, Probe, Replay, any_of, parquet, tag_queries, tags_of
from engine.trace.tagging import OURS, THEIRS

_PICKING = ("top", "sample")
#: Steps that make at most one row of a row.
_SINGLE = ("filter", "derive", "select", "rename", "drop", "output", "counter", "check")


class Backward:
    def __init__(self, replay: Replay, answer: Answer, rounds: int) -> None:
        self._replay, self._answer, self._rounds = replay, answer, rounds
        self._segments = replay.graph.segments
        #: For each segment, queries for the signatures of the incoming rows that are wanted.
        self._wanted: dict[Segment, list[str]] = defaultdict(list)
        self._last_rounds: dict[JobId | None, int] = {}
        #: By input, files with the places of the lines that were found.
        self.lines: dict[str, list[Path]] = defaultdict(list)

    def follow(self, output: Segment, rows: Path) -> None:
        """`rows` holds the chosen rows, as text."""
        columns = {column: column for column in self._answer["columns"]}
        needed = self._replay.graph.ancestors([output.rows])
        for segment in needed:
            if segment.random:
                raise TraceError(
                    f"{segment.place(segment.random)} draws random numbers, so running it again "
                    "would give other rows. For a repeatable sample, use a sample step."
                )
        # Code must show that it gives the same rows again.
        has_code = any(each.last and is_code(each.last.kind) for each in needed)
        start = None if has_code else self._by_keys(output, rows, columns)
        if start is None:
            values = [
                Expression.column(columns[c], t) for c, t in output.columns.items() if c in columns
            ]
            self._wanted[output].append(
                f"SELECT {boundaries.signature(values).sql} FROM {parquet([rows])}"
            )
        for segment in reversed(self._segments.values()):
            if segment in self._wanted and not self._ends_here(segment):
                count = self._go_back(segment)
                if segment is output:
                    self._require_reproduced(count)
                elif segment is start and not count and segment.end.signatures[0].uses:
                    self._require_reproduced(0)

    def _require_reproduced(self, count: int) -> None:
        asked = self._answer["rows"]
        if count < asked:
            raise TraceError(
                "Running the job again didn't give the same rows. Its code may depend on more "
                "than its input, or the output's format may not hold their values exactly."
            )
        if count > asked:
            note = "Rows with the same values can't be told apart, so all of them are followed."
            self._answer["hops"].append(
                Hop(place="the output", rows=count, text="alike", note=note)
            )

    def _by_keys(self, segment: Segment, rows: Path, names: Mapping[str, str]) -> Segment | None:
        """If the output shows an aggregate's keys, nothing after that need be run again."""
        hops, count = list[Hop](), self._answer["rows"]
        while all(each.step.kind in _SINGLE for each in segment.steps):
            names = boundaries.copies([op for each in segment.steps for op in each.ops], names)
            (ref, own), *others = segment.source.parts
            if others or isinstance(ref, InputId) or own != segment.source.columns:
                break
            segment = self._segments[ref]
            if segment.last and segment.last.kind in ("aggregate", "pivot"):
                grouping = segment.last.link.grouping
                if not grouping or grouping.rollup or not names.keys() >= grouping.keys.keys():
                    break
                if any(type_ in FLOATS for type_ in grouping.types.values()):
                    break  # an output may have null for NaN
                keys = [
                    Expression.column(names[k], grouping.types[c]) for k, c in grouping.keys.items()
                ]
                self._wanted[segment].append(
                    f"SELECT {boundaries.signature(keys).sql} FROM {parquet([rows])}"
                )
                self._answer["hops"] += hops
                return segment
            if segment.last and segment.last.kind not in ("sort", "top"):
                break
            if segment.last:
                hops.append(
                    Hop(place=segment.place(segment.last), rows=count, text="went in", note="")
                )
        return None

    def _ends_here(self, segment: Segment) -> bool:
        hops, loop = self._answer["hops"], segment.job.id.loop
        number = segment.round
        if number and number <= self._last_rounds.setdefault(loop, number) - self._rounds:
            note = "This round and those before it were not followed."
            place, rows = f"job {loop}, round {number}", self._count_wanted(segment)
            hops.append(Hop(place=place, rows=rows, text="came from here", note=note))
            self._answer["more_rounds"] = True
            return True
        if segment.end.is_opaque:
            note = f"The trace ends here. {segment.end.note}"
            hops.append(Hop(place=segment.place(segment.last), rows=0, text="", note=note))
        return segment.end.is_opaque

    def _count_wanted(self, segment: Segment) -> int:
        where = self._replay.among(Expression.column(OURS), self._wanted[segment])
        return self._replay.run([self._replay.stored(segment, where)])[0].rows if where else 0

    def _go_back(self, segment: Segment) -> int:
        """Finds the segment's incoming rows that are wanted, and wants what they were made from."""
        tests = [self._replay.among(s, self._wanted[segment]) for s in segment.end.signatures]
        found: list[Found] = []
        if conditions := [test for test in tests if test]:
            probes = []
            for part, ref in enumerate(segment.source.refs):
                hidden = PLACE if isinstance(ref, InputId) else tags_of(self._segments[ref])
                written = {column: Expression.column(column, t) for column, t in hidden.items()}
                probes.append(Probe(segment, part, written, last=any_of(conditions)))
            found = self._replay.run(probes)
            for probe, own in zip(probes, found, strict=True):
                if own.rows:
                    self._want(probe, own)
        count = sum(own.rows for own in found)
        self._note(segment, count)
        return count

    def _want(self, probe: Probe, found: Found) -> None:
        if isinstance(probe.ref, InputId):
            self.lines[probe.ref.name] += found.files
            return
        source = self._segments[probe.ref]
        self._wanted[source] += tag_queries([found], OURS)
        if source.side and source.end.side:
            self._wanted[self._segments[source.side.refs[0]]] += tag_queries([found], THEIRS)

    def _note(self, segment: Segment, count: int) -> None:
        if join := segment.side_of:
            assert join.last is not None and join.last.side is not None
            text = f"went in from the other side, {', '.join(map(str, join.last.side.refs))}"
            hop = Hop(place=join.place(join.last), rows=count, text=text, note=join.end.note)
        elif step := segment.last:
            note = "" if segment.end.side else segment.end.note
            if (
                step.kind in _PICKING
                and count > 1
                and (kept := self._count_wanted(segment)) < count
            ):
                note = f"It kept {kept:,}. The others are alike in all that the job uses."
            text = f"went in {segment.end.how}".strip()
            hop = Hop(place=segment.place(step), rows=count, text=text, note=note)
        else:
            return
        self._answer["hops"].append(hop)
