"""Reads a whole input the way the coordinator does, but in one process."""

import pickle
from dataclasses import dataclass, field, replace

from engine import inputs
from engine.inputs.detect.opening import open_input, reopened
from engine.inputs.spec import InputSpec
from engine.sql.connection import connect


@dataclass
class Scan:
    source: inputs.Source
    rows: list = field(default_factory=list)
    bad_records: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    splits: int = 0
    joins: int = 0
    records: int = 0
    left_out: int = 0

    @property
    def columns(self):
        return self.source.columns

    @property
    def bad_lines(self):
        return [reject.place.line for reject in self.bad_records]

    def column(self, name):
        return [row[list(self.columns).index(name)] for row in self.rows]

    @property
    def stops(self):
        """The setting that each ambiguity asks for first."""
        return [each.choices[0].key if each.choices else None for each in self.source.ambiguities]

    def warned(self, *words):
        return any(all(word in warning for word in words) for warning in self.warnings)


def open_at(path, params=None, **options):
    return open_input(InputSpec(path=path.name, **options), None, params or {}, path.parent)


def scan_source(source, scratch, size=2**26, columns=None):
    scratch.mkdir(exist_ok=True)
    widenings = []
    with connect([scratch]) as connection:
        while True:
            try:
                scan = _scan_once(connection, source, scratch, size, columns)
            except inputs.Widen as raised:
                widen = pickle.loads(pickle.dumps(raised))
                assert source.widened(widen) != source
                source = source.widened(widen)
                widenings.append(widen.message)
            except _Reopened as raised:
                (source,) = raised.args
            else:
                scan.warnings += widenings
                return scan


class _Reopened(Exception):
    pass


def _scan_once(connection, source, scratch, size, columns):
    def on_end(file, tail):
        if again := reopened(source, file, tail):
            raise _Reopened(again)

    scan = Scan(source, warnings=source.notes)
    upcoming = inputs.plan_splits(source, size, scratch, on_end)
    above = stored = 0
    for split in upcoming:
        while True:
            try:
                reading = inputs.read_split(
                    connection,
                    pickle.loads(pickle.dumps(split)),
                    list(source.columns) if columns is None else columns,
                    numbered=False,
                    max_bad=1000,
                )
                break
            except inputs.CutInsideRecord:
                split = inputs.join_splits(split, next(upcoming))
                scan.joins += 1
        above = above if split.continues else 0
        cursor = connection.execute(f"SELECT * FROM {reading.rows()}")
        if columns is None:
            assert {c[0]: str(c[1]) for c in cursor.description} == source.columns
        scan.rows += cursor.fetchall()
        for reject in reading.bad_records:
            line = reject.place.line + (above if reject.place.relative else 0)
            scan.bad_records.append(replace(reject, place=inputs.Place(reject.place.file, line)))
        scan.left_out += reading.left_out
        scan.records += reading.records
        scan.splits += 1
        above += reading.lines
        stored += split.stored_bytes
        reading.close()
        split.release()
    assert stored == source.size
    return scan
