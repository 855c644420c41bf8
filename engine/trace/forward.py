"""From one line of an input on to the outputs that it bears on, and the steps that dropped it."""

from collections.abc import Collection
from pathlib import Path

from engine.ids import InputId, Ref
from engine.sql.expressions import Expression
from engine.sql.text import literal
from engine.trace.answer import Answer, Hop
from engine.trace.boundaries import FILE, LINE, PLACE
from engine.trace.graph import Segment
from engine.trace.replay import Found, Probe, Replay, any_of, tag_queries
from engine.trace.tagging import OURS, THEIRS
from engine.workflow.model import CheckedStep


class Forward:
    def __init__(self, replay: Replay, answer: Answer) -> None:
        self._replay, self._answer, self._graph = replay, answer, replay.graph
        #: For each input and segment, a condition for its rows that the line bears on.
        self._touched: dict[Ref, Expression] = {}
        #: For each join, the condition that its other side gives.
        self._from_side: dict[Segment, Expression] = {}
        self._random: dict[Ref, str] = {}
        #: The jobs and steps that were reported. A loop's are reported for their first round.
        self._reported: set[tuple[object, ...]] = set()
        #: By input, files with the line's place, if it is a record.
        self.lines: dict[str, list[Path]] = {}

    def follow(self, inputs: Collection[str], file: str, line: int) -> None:
        where = Expression(f"{LINE} = {line} AND {FILE} = {literal(file)}", frozenset({FILE, LINE}))
        self._touched = {InputId(name): where for name in inputs}
        outputs = self._graph.outputs
        for segment in self._graph.ancestors(each.rows for each in outputs.values()):
            drawn = [self._random[ref] for ref in segment.refs if ref in self._random]
            if drawn := drawn + ([segment.place(segment.random)] if segment.random else []):
                self._random[segment.rows] = drawn[0]
                if segment in self._from_side or not self._touched.keys().isdisjoint(segment.refs):
                    note = f"The trace ends here, since {drawn[0]} draws random numbers."
                    self._report(segment, segment.random or segment.last, 0, "", note)
            elif count := self._go_on(segment):
                self._answer["reached"] |= {n: count for n, s in outputs.items() if s is segment}

    def _go_on(self, segment: Segment) -> int:
        signatures = {f"s{number}": each for number, each in enumerate(segment.end.signatures)}
        probes = []
        for part, ref in enumerate(segment.source.refs):
            if ref in self._touched:
                place = {c: Expression.column(c, t) for c, t in PLACE.items()}
                written = {c: Expression(e.sql, e.uses, "BLOB") for c, e in signatures.items()}
                written |= place if isinstance(ref, InputId) else {}
                probes.append(Probe(segment, part, written, self._touched[ref], counts=True))
        found = self._replay.run(probes) if probes else []
        for probe, own in zip(probes, found, strict=True):
            if isinstance(probe.ref, InputId):
                self.lines.setdefault(probe.ref.name, []).extend(own.files)
        count = sum(own.rows for own in found)
        if found and not count:
            self._report_drop(segment, probes, found)
        is_read = segment.side and not self._touched.keys().isdisjoint(segment.side.refs)
        if segment.end.is_opaque and (count or is_read):
            self._report(segment, segment.last, 0, "", f"The trace ends here. {segment.end.note}")
            return 0
        queries = [query for column in signatures for query in tag_queries(found, column)]
        if segment.side_of and count:
            theirs = self._replay.among(Expression.column(THEIRS), queries)
            self._from_side |= {segment.side_of: theirs} if theirs else {}
            return count
        ours = self._replay.among(Expression.column(OURS), queries) if count else None
        if conditions := [each for each in (ours, self._from_side.get(segment)) if each]:
            self._touched[segment.rows] = any_of(conditions)
            if segment.last:
                self._cross(segment)
        return count

    def _cross(self, segment: Segment) -> None:
        probe = self._replay.stored(segment, self._touched[segment.rows])
        if rows := self._replay.run([probe])[0].rows:
            self._report(segment, segment.last, rows, "came out of it", segment.end.note)
        else:
            del self._touched[segment.rows]
            self._report(segment, segment.last, 0, "", segment.end.note or "It was dropped here.")

    def _report_drop(self, segment: Segment, probes: list[Probe], found: list[Found]) -> None:
        counts = list(map(sum, zip(*(own.counts for own in found), strict=True)))
        if counts[0]:
            step = segment.steps[counts.index(0) - 1].step
            note = "Its where left it out." if step.link.output else "It was dropped here."
            self._report(segment, step, 0, "", note)
        elif all(isinstance(probe.ref, InputId) for probe in probes):
            note = "It read no row there: a header, a blank or bad record, or a skipped file."
            self._report(segment, None, 0, "", note)

    def _report(
        self, segment: Segment, step: CheckedStep | None, rows: int, text: str, note: str
    ) -> None:
        if (key := (segment.job.id, step and step.number, note)) not in self._reported:
            self._reported.add(key)
            self._answer["hops"].append(
                Hop(place=segment.place(step), rows=rows, text=text, note=note)
            )
