"""Hadoop's job properties: those that are obeyed, those that are refused, and their variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from engine.code.streaming.keys import KeyField, Keys, KeySeparator, parse_parts
from engine.errors import Invalid, at, nearest, shorten

REDUCES = "mapreduce.job.reduces"
PARTITIONER = "mapreduce.job.partitioner.class"
INPUT_FORMAT = "mapreduce.job.inputformat.class"
OUTPUT_FORMAT = "mapreduce.job.outputformat.class"
LEAST_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
MOST_SPLIT = "mapreduce.input.fileinputformat.split.maxsize"
STRICT = "stream.non.zero.exit.is.failure"
_COMPARATOR = "mapreduce.job.output.key.comparator.class"
_COMPRESS = "mapreduce.output.fileoutputformat.compress"
_MAP_SEPARATOR = "stream.map.output.field.separator"
_MAP_FIELDS = "stream.num.map.output.key.fields"
_REDUCE_INPUT_SEPARATOR = "stream.reduce.input.field.separator"
_REDUCE_SEPARATOR = "stream.reduce.output.field.separator"
_REDUCE_FIELDS = "stream.num.reduce.output.key.fields"
_OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
_KEY_SEPARATOR = "mapreduce.map.output.key.field.separator"
_PARTITION_OPTIONS = "mapreduce.partition.keypartitioner.options"
_PARTITION_FIELDS = "num.key.fields.for.partition"
_SORT_OPTIONS = "mapreduce.partition.keycomparator.options"
_MOST_FIELDS = 1_000_000

#: Hadoop 1's names, which Hadoop still takes and still gives to scripts.
_RENAMED = {
    "mapred.reduce.tasks": REDUCES,
    "mapred.partitioner.class": PARTITIONER,
    "mapreduce.partitioner.class": PARTITIONER,
    "mapred.input.format.class": INPUT_FORMAT,
    "mapred.output.format.class": OUTPUT_FORMAT,
    "mapred.min.split.size": LEAST_SPLIT,
    "mapred.max.split.size": MOST_SPLIT,
    "mapred.output.key.comparator.class": _COMPARATOR,
    "mapred.output.compress": _COMPRESS,
    "mapred.textoutputformat.separator": _OUTPUT_SEPARATOR,
    "map.output.key.field.separator": _KEY_SEPARATOR,
    "mapred.text.key.partitioner.options": _PARTITION_OPTIONS,
    "mapred.text.key.comparator.options": _SORT_OPTIONS,
    "mapred.job.id": "mapreduce.job.id",
    "mapred.job.name": "mapreduce.job.name",
    "mapred.tip.id": "mapreduce.task.id",
    "mapred.task.id": "mapreduce.task.attempt.id",
    "mapred.task.is.map": "mapreduce.task.ismap",
    "mapred.task.partition": "mapreduce.task.partition",
    "map.input.file": "mapreduce.map.input.file",
    "map.input.start": "mapreduce.map.input.start",
    "map.input.length": "mapreduce.map.input.length",
}
#: Properties that can only be set to what happens anyway. A class is named without its package.
_FIXED = {
    PARTITIONER: ("KeyFieldBasedPartitioner", "HashPartitioner"),
    _COMPARATOR: ("KeyFieldBasedComparator",),
    INPUT_FORMAT: ("TextInputFormat",),
    OUTPUT_FORMAT: ("TextOutputFormat",),
    _COMPRESS: ("false",),
    "stream.map.input.ignoreKey": ("true",),
    **{
        f"stream.{who}.{way}": ("text",) for who in ("map", "reduce") for way in ("input", "output")
    },
}
_OBEYED = {
    *_FIXED, STRICT, _MAP_SEPARATOR, _MAP_FIELDS, _REDUCE_INPUT_SEPARATOR, _REDUCE_SEPARATOR,
    _REDUCE_FIELDS, _OUTPUT_SEPARATOR, _KEY_SEPARATOR, _PARTITION_OPTIONS, _PARTITION_FIELDS,
    _SORT_OPTIONS,
    # It follows the key of a mapper's input, and lines of text have none.
    "stream.map.input.field.separator",
}  # fmt: skip
_CHANGES_RESULT = re.compile(
    r"stream\.(?!memory\.limit|tmpdir|joindelay).*|textinputformat\..*"
    r"|mapred(uce)?\.(.*\.class|.*\.env(\..*)?|(.*\.)?cache\.(files|archives)|fieldsel\..*"
    r"|.*linespermap|.*\.maxlength|.*skip\.max.*|.*\.groupfn|output\.(basename|lazy.*))"
)
_HADOOPS_OWN = re.compile(r"(mapred|mapreduce|yarn|dfs|fs|io|ipc|hadoop|tez|stream)\..*")


def renamed(name: str) -> str:
    return _RENAMED.get(name, name)


def by_current_name(properties: Mapping[str, str]) -> dict[str, str]:
    return {renamed(name): value for name, value in properties.items()}


def is_tuning(name: str) -> bool:
    """Whether a property means something only to a cluster. Any other unknown one is a script's."""
    return renamed(name) not in _OBEYED and bool(_HADOOPS_OWN.fullmatch(name))


def variables(properties: Mapping[str, str]) -> dict[str, str]:
    current = by_current_name(properties)
    older = {old: current[new] for old, new in _RENAMED.items() if new in current}
    return {re.sub(r"[^A-Za-z0-9]", "_", name): value for name, value in (older | current).items()}


@dataclass(frozen=True)
class JobConf:
    after_mapper: KeySeparator
    after_combiner: KeySeparator
    after_reducer: KeySeparator
    #: What stands between key and value on the way to a combiner or reducer, and in the result.
    reducer_joint: bytes
    output_joint: bytes
    keys: Keys
    strict: bool

    @staticmethod
    def of(properties: Mapping[str, str]) -> "JobConf":
        for name, value in properties.items():
            with at(name):
                _refuse_unsupported(renamed(name), value)
        read = _Reader(properties)
        mapper = KeySeparator(read.separator(_MAP_SEPARATOR), read.fields(_MAP_FIELDS) or 1)
        reducer = KeySeparator(read.separator(_REDUCE_SEPARATOR), read.fields(_REDUCE_FIELDS) or 1)
        partition = read.parts(_PARTITION_OPTIONS)
        if count := read.fields(_PARTITION_FIELDS):
            partition = (KeyField(last_field=count),)
        return JobConf(
            after_mapper=mapper,
            # A combiner writes as a reducer does, but its keys must stay those of the mapper.
            after_combiner=mapper if mapper.separator == reducer.separator else reducer,
            after_reducer=reducer,
            reducer_joint=read.joint(_REDUCE_INPUT_SEPARATOR),
            output_joint=read.joint(_OUTPUT_SEPARATOR),
            keys=Keys(read.separator(_KEY_SEPARATOR), partition, read.parts(_SORT_OPTIONS)),
            strict=read.flag(STRICT),
        )


def _refuse_unsupported(name: str, value: str) -> None:
    if name == REDUCES:
        raise Invalid("set reducers on the job instead, or reducer: NONE for no reducers.")
    if name in _FIXED:
        if value.rpartition(".")[2].lower() not in map(str.lower, _FIXED[name]):
            raise Invalid(
                f"{shorten(value)} is not supported, and leaving it out would change the result. "
                f"This can only be {' or '.join(_FIXED[name])}."
            )
    elif name not in _OBEYED and _CHANGES_RESULT.fullmatch(name):
        hint = nearest(name, _OBEYED) if name.startswith("stream.") else ""
        raise Invalid(f"this is not supported, and ignoring it could change the result.{hint}")


class _Reader:
    """Reads properties by their current names, and reports faults by the names that were used."""

    def __init__(self, properties: Mapping[str, str]) -> None:
        self._values = by_current_name(properties)
        self._spelled = {renamed(name): name for name in properties}

    def joint(self, name: str) -> bytes:
        # A shell hands over \t as two characters, which nobody means.
        return self._values.get(name, "\t").replace("\\t", "\t").encode()

    def separator(self, name: str) -> bytes:
        if separator := self.joint(name):
            return separator
        raise Invalid("a separator can't be empty. Leave it out for a tab.", self._spelled[name])

    def fields(self, name: str) -> int | None:
        if name not in self._values:
            return None
        text = self._values[name].strip()
        if not re.fullmatch(r"[0-9]{1,7}", text) or not 1 <= int(text) <= _MOST_FIELDS:
            message = f'"{shorten(text)}" is not a number of fields. Give 1 to {_MOST_FIELDS:,}.'
            raise Invalid(message, self._spelled[name])
        return int(text)

    def parts(self, name: str) -> tuple[KeyField, ...]:
        with at(self._spelled.get(name, name)):
            return parse_parts(self._values.get(name, ""))

    def flag(self, name: str) -> bool:
        text = self._values.get(name, "true").strip().lower()
        if text not in ("true", "false"):
            raise Invalid(f'"{shorten(text)}" is neither true nor false.', self._spelled[name])
        return text == "true"
