"""Hadoop's job properties: those that are obeyed, those that are refused, and their variables."""

import re
from collections.abc import Mapping

from engine.code.streaming.keys import KeyField, Keys, KeySeparator, parse_parts
from engine.errors import Invalid, at, nearest, shorten
from engine.frozen import frozen

REDUCES = "mapreduce.job.reduces"
PARTITIONER = "mapreduce.job.partitioner.class"
INPUT_FORMAT = "mapreduce.job.inputformat.class"
OUTPUT_FORMAT = "mapreduce.job.outputformat.class"
LEAST_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
MOST_SPLIT = "mapreduce.input.fileinputformat.split.maxsize"
STRICT = "stream.non.zero.exit.is.failure"
COMPARATOR = "mapreduce.job.output.key.comparator.class"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
CODEC = "mapreduce.output.fileoutputformat.compress.codec"
LINES_A_MAPPER = "mapreduce.input.lineinputformat.linespermap"
IGNORE_KEY = "stream.map.input.ignoreKey"
MAP_INPUT_SEPARATOR = "stream.map.input.field.separator"
_PAIR_SEPARATOR = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
_TRUNCATE = "stream.jobconf.truncate.limit"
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
    "mapred.output.key.comparator.class": COMPARATOR,
    "mapred.output.compress": COMPRESS,
    "mapred.output.compression.codec": CODEC,
    "mapred.line.input.format.linespermap": LINES_A_MAPPER,
    "key.value.separator.in.input.line": _PAIR_SEPARATOR,
    "mapred.map.child.env": "mapreduce.map.env",
    "mapred.reduce.child.env": "mapreduce.reduce.env",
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
#: The options of each class, which Hadoop ignores unless the class is named.
OPTIONS_OF = {PARTITIONER: (_PARTITION_OPTIONS, _PARTITION_FIELDS), COMPARATOR: (_SORT_OPTIONS,)}
#: Properties that take only these values. A class is named without its package.
_FIXED = {
    PARTITIONER: ("KeyFieldBasedPartitioner", "HashPartitioner"),
    COMPARATOR: ("KeyFieldBasedComparator",),
    INPUT_FORMAT: ("TextInputFormat", "KeyValueTextInputFormat"),
    OUTPUT_FORMAT: ("TextOutputFormat",),
    COMPRESS: ("false",),
    **{
        f"stream.{who}.{way}": ("text",) for who in ("map", "reduce") for way in ("input", "output")
    },
}
_OBEYED = {
    *_FIXED, STRICT, _MAP_SEPARATOR, _MAP_FIELDS, _REDUCE_INPUT_SEPARATOR, _REDUCE_SEPARATOR,
    _REDUCE_FIELDS, _OUTPUT_SEPARATOR, _KEY_SEPARATOR, _PARTITION_OPTIONS, _PARTITION_FIELDS,
    _SORT_OPTIONS, IGNORE_KEY, MAP_INPUT_SEPARATOR, _PAIR_SEPARATOR, _TRUNCATE,
}  # fmt: skip
_CHANGES_RESULT = re.compile(
    r"stream\.(?!memory\.limit|tmpdir|joindelay|minRec).*|textinputformat\..*"
    r"|mapred(uce)?\.(.*\.class|(.*\.)?cache\.(files|archives)|fieldsel\..*"
    r"|.*linespermap|.*\.maxlength|.*skip\.max.*|.*\.groupfn|output\.(basename|lazy.*))"
)
_ENVIRONMENT = re.compile(r"mapred\.child\.env|mapreduce\.(map|reduce)\.env(\.\w+)?")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)")
_ASSIGNMENT = re.compile(r"(?:^|,)\s*([A-Za-z_]\w*)=([^,]*)")
_HADOOPS_OWN = re.compile(r"(mapred|mapreduce|yarn|dfs|fs|io|ipc|hadoop|tez|stream)\..*")


def renamed(name: str) -> str:
    return _RENAMED.get(name, name)


def by_current_name(properties: Mapping[str, str]) -> dict[str, str]:
    return {renamed(name): value for name, value in properties.items()}


def is_tuning(name: str) -> bool:
    """Whether a property means something only to a cluster. Any other unknown one is a script's."""
    name = renamed(name)
    matters = name in _OBEYED or _ENVIRONMENT.fullmatch(name) or _CHANGES_RESULT.fullmatch(name)
    return not matters and bool(_HADOOPS_OWN.fullmatch(name))


def class_name(value: str) -> str:
    """Without its package, and in lower case."""
    return value.strip().rpartition(".")[2].lower()


def environment(
    properties: Mapping[str, str], phase: str, base: Mapping[str, str]
) -> dict[str, str]:
    """What the properties add to the `base` environment of a "map" or "reduce" task's script."""
    current, own = by_current_name(properties), f"mapreduce.{phase}.env"
    assigned = dict(_ASSIGNMENT.findall(current.get(own, current.get("mapred.child.env", ""))))
    assigned |= {n.rpartition(".")[2]: v for n, v in current.items() if n.startswith(f"{own}.")}
    added: dict[str, str] = {}
    for name, value in assigned.items():
        added[name] = _VARIABLE.sub(lambda found: {**base, **added}.get(found[1], ""), value)
    limit = int(current.get(_TRUNCATE, -1))
    return added | {n: v if limit < 0 else v[:limit] for n, v in variables(properties).items()}


def variables(properties: Mapping[str, str]) -> dict[str, str]:
    current = by_current_name(properties)
    older = {old: current[new] for old, new in _RENAMED.items() if new in current}
    return {re.sub(r"[^A-Za-z0-9]", "_", name): value for name, value in (older | current).items()}


@frozen
class JobConf:
    #: Under KeyValueTextInputFormat: where an input line's key ends, and what a mapper gets between
    #: that and the value. None leaves the key out.
    in_input: KeySeparator | None
    mapper_joint: bytes | None
    after_mapper: KeySeparator
    after_combiner: KeySeparator
    after_reducer: KeySeparator
    #: What stands between key and value on the way to a combiner or reducer, and in the result.
    reducer_joint: bytes
    output_joint: bytes
    #: TextOutputFormat is named. It writes the joint after a line that has no value, too.
    text_output: bool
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
        in_input = None
        if read.class_name(INPUT_FORMAT) == "keyvaluetextinputformat":
            in_input = KeySeparator(read.separator(_PAIR_SEPARATOR)[:1], 1)
        ignore_key = read.flag(IGNORE_KEY, default=not in_input)
        if not (in_input or ignore_key):
            raise Invalid("a line's offset is given only under NLineInputFormat.", IGNORE_KEY)
        return JobConf(
            in_input=in_input,
            mapper_joint=None if ignore_key else read.joint(MAP_INPUT_SEPARATOR),
            text_output=bool(read.class_name(OUTPUT_FORMAT)),
            after_mapper=mapper,
            # A combiner writes as a reducer does, but its keys must stay those of the mapper.
            after_combiner=mapper if mapper.separator == reducer.separator else reducer,
            after_reducer=reducer,
            reducer_joint=read.joint(_REDUCE_INPUT_SEPARATOR),
            output_joint=read.joint(_OUTPUT_SEPARATOR),
            keys=Keys(read.separator(_KEY_SEPARATOR), _partition(read), read.parts(_SORT_OPTIONS)),
            strict=read.flag(STRICT, default=True),
        )


def _partition(read: "_Reader") -> tuple[KeyField, ...] | None:
    """Where no partitioner is named, its options choose it."""
    fields = read.parts(_PARTITION_OPTIONS)
    if count := read.fields(_PARTITION_FIELDS):
        fields = (KeyField(last_field=count),)
    if named := read.class_name(PARTITIONER):
        return None if named == "hashpartitioner" else fields
    return fields or None


def _refuse_unsupported(name: str, value: str) -> None:
    if name == _TRUNCATE and not re.fullmatch(r"\s*-?[0-9]{1,10}\s*", value):
        raise Invalid(f'"{shorten(value, 40)}" is not a whole number.')
    if name == REDUCES:
        raise Invalid("set reducers on the job instead, or reducer: NONE for no reducers.")
    if name in _FIXED:
        if class_name(value) not in map(str.lower, _FIXED[name]):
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

    def class_name(self, name: str) -> str:
        return class_name(self._values.get(name, ""))

    def flag(self, name: str, default: bool) -> bool:
        text = self._values.get(name, str(default)).strip().lower()
        if text not in ("true", "false"):
            raise Invalid(f'"{shorten(text)}" is neither true nor false.', self._spelled[name])
        return text == "true"
