"""Runs a user's Python in a task: mappers, combiners and reducers."""

import ast
import copy
import itertools
import re
import sys
import time
import traceback
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import field
from typing import TYPE_CHECKING, Any

from engine.code.python.modules import imported
from engine.errors import Invalid, shorten
from engine.frozen import frozen
from engine.ops import CodeContext, CodeError
from engine.sql.types import Schema

if TYPE_CHECKING:
    import pyarrow as pa

    from engine.code.python.rows import Collector

#: A hidden column whose values are equal within a group.
GROUP = "__group"
_NOT_IN_PYTHON = re.compile(r"TIME WITH TIME ZONE|\bBIT\b|UNION\(|.ENUM\(|^ENUM.*\]$")
_modules = itertools.count()


def defined_names(code: str, name: str = "the code", setting: str = "code") -> set[str]:
    """The global names in some code, found without running it."""
    try:
        return set(compile(code, "<step>", "exec", dont_inherit=True).co_names)
    except SyntaxError as error:
        place = f"line {error.lineno} of {name}" if error.lineno else name
        raise Invalid(f"{place} is not Python: {error.msg}.", setting) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Invalid(f"{name} is not Python: {error}.", setting) from None


def check_types(*schemas: Schema) -> None:
    for column, type_ in (pair for schema in schemas for pair in schema.items()):
        if _NOT_IN_PYTHON.search(re.sub(r"\"[^\"]*\"|'[^']*'", "", type_)):
            raise Invalid(
                f"{column} is {type_.lower()}, which Python has no exact type for. "
                "Cast it to varchar, or leave it out with a select step."
            )


@frozen
class UserCode:
    code: str
    config: Mapping[str, Any]
    params: Mapping[str, Any]
    #: The file that the code came from, and the text of each module that comes with it.
    file: str | None = None
    modules: Mapping[str, str] = field(default_factory=dict)

    @property
    def setting(self) -> str:
        return "file" if self.file else "code"


class UserContext:
    """The `ctx` that a user's functions get. They may keep their own attributes on it."""

    def __init__(self, program: UserCode, task: CodeContext) -> None:
        self.config = copy.deepcopy(program.config)
        self.params = dict(program.params)
        self.secrets = dict(task.secrets)
        self._count = task.count

    def count(self, name: str, amount: float = 1) -> None:
        self._count("user", name, amount)


class _Session:
    """A program that is loaded for one task."""

    def __init__(self, program: UserCode, task: CodeContext, collector: "Collector") -> None:
        self.code, self._program = program.code, program
        self.ctx = UserContext(program, task)
        self.collector = collector
        self._task = task
        self.module = types.ModuleType(f"step_{next(_modules)}")
        self.file = f"<{self.module.__name__}>"
        #: Describes what the code is working on, should it fail.
        self.subject: Callable[[], str] = str
        #: What the latest call of the code gave. A generator is paused at the row that it yielded.
        self.given: object = None

    @contextmanager
    def loaded(self) -> Iterator[dict[str, Any]]:
        # Libraries such as dataclasses look a class's module up by name.
        sys.modules[self.module.__name__] = self.module
        started = time.time_ns()
        modules = ExitStack()
        try:
            if self._program.modules:
                from engine.code.python.beside import importable

                modules.enter_context(importable(self._program.modules))
            with self.guarded():
                exec(compile(self.code, self.file, "exec", dont_inherit=True), vars(self.module))
                if setup := vars(self.module).get("setup"):
                    setup(self.ctx)
            yield vars(self.module)
            self._task.modules.update(imported(started))
        finally:
            modules.close()
            del sys.modules[self.module.__name__]

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except UnfitValue as error:
            raise UnfitValue(f"{error}{self._at(self._only_yield())}") from None
        except CodeError as error:
            frame = getattr(self.given, "gi_frame", None)
            number = frame.f_lineno if frame and frame.f_code.co_filename == self.file else None
            raise CodeError(f"{error}{self._at(number)}{self.subject()}") from None
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            files = {*self._program.modules, self.file}
            own = [(frame.filename, frame.lineno) for frame in frames if frame.filename in files]
            text = f"{type(error).__name__}: {shorten(str(error), 500)}".removesuffix(": ")
            place = self._at(own[-1][1], own[-1][0]) if own else ""
            raise CodeError(text + place + self.subject()) from None

    def _at(self, number: int | None, module: str | None = None) -> str:
        if not number:
            return ""
        file = module or self.file
        line = {**self._program.modules, self.file: self.code}[file].split("\n")[number - 1].strip()
        name = (self._program.file or "the code") if file == self.file else file
        return f"\nAt line {number} of {name}: {shorten(line)}"

    def _only_yield(self) -> int | None:
        """Values are converted a batch at a time, when it is too late to ask which line ran."""
        lines = [n.lineno for n in ast.walk(ast.parse(self.code)) if isinstance(n, ast.Yield)]
        return lines[0] if len(lines) == 1 else None

    def finish(self, with_rows: bool = True) -> "Iterator[pa.RecordBatch]":
        self.subject, self.given = str, None
        with self.guarded():
            if cleanup := vars(self.module).get("cleanup"):
                rows = cleanup(self.ctx)
                if with_rows:
                    yield from self.collector.take([rows])
                else:
                    for _ in rows or ():
                        pass
            yield from self.collector.finish()


class UnfitValue(CodeError):
    """A value that its column can't hold. It shows when a batch is full, some rows later."""


def _show(noun: str, row: object) -> str:
    return f"\nThe {noun}: {shorten(repr(row), 500)}"


@frozen
class _Function:
    program: UserCode
    incoming: Schema
    outgoing: Schema
    #: The step has `columns`, so other keys in a yielded row are left out on purpose.
    declared: bool

    def _session(self, task: CodeContext) -> _Session:
        from engine.code.python.rows import Collector

        collector = Collector(self.outgoing, task.template, self.declared, task.trial)
        return _Session(self.program, task, collector)


@frozen
class Mapper(_Function):
    def __call__(
        self, batches: "Iterator[pa.RecordBatch]", context: CodeContext
    ) -> "Iterator[pa.RecordBatch]":
        session = self._session(context)
        with session.loaded() as names:
            with session.guarded():
                if "mapper" not in names:
                    yield from self._by_batch(names["batch"], batches, session)
                else:
                    yield from self._by_row(names["mapper"], batches, session)
            yield from session.finish()

    def _by_batch(
        self, function: Callable[..., Any], batches: "Iterator[pa.RecordBatch]", session: _Session
    ) -> "Iterator[pa.RecordBatch]":
        import pyarrow as pa

        for batch in batches:
            result = function(pa.Table.from_batches([batch]), session.ctx)
            yield from session.collector.take_table(result)

    def _by_row(
        self, function: Callable[..., Any], batches: "Iterator[pa.RecordBatch]", session: _Session
    ) -> "Iterator[pa.RecordBatch]":
        from engine.code.python.rows import dicts

        def results(batch: "pa.RecordBatch") -> Iterator[Any]:
            ctx, index = session.ctx, 0
            # The row is read again, since the code may have changed the one that it got.
            session.subject = lambda: _show("row", next(dicts(batch[index:][:1], self.incoming)))
            for index, row in enumerate(dicts(batch, self.incoming)):  # noqa: B007
                session.given = function(row, ctx)
                yield session.given

        for batch in batches:
            yield from session.collector.take(results(batch))


@frozen
class Reducer(_Function):
    keys: tuple[str, ...]
    function: str
    #: The rows come in their groups already, and have the `GROUP` column.
    is_grouped: bool = True

    def __call__(
        self, batches: "Iterator[pa.RecordBatch]", context: CodeContext
    ) -> "Iterator[pa.RecordBatch]":
        from engine.code.python.groups import Groups, grouped, without_lone_rows

        session, combining = self._session(context), self.function == "combiner"
        batches = batches if self.is_grouped else grouped(batches, self.keys)
        # A combiner can't shrink a group of one row, and most keys of a long tail are such.
        lone: list[pa.RecordBatch] = []
        batches = without_lone_rows(batches, lone) if combining else batches
        groups = Groups(batches, self.incoming, self.keys)
        remaining = iter(groups)

        def results(function: Callable[..., Any], ctx: UserContext) -> Iterator[Any]:
            for key, rows in remaining:
                session.given = function(key, rows, ctx)
                yield session.given
                if lone:
                    return

        def subject() -> str:
            return _show("key", groups.key) + _show("last row read", groups.last_read)

        with session.loaded() as names:
            with session.guarded():
                session.subject = subject
                while True:
                    yield from session.collector.take(results(names[self.function], session.ctx))
                    if not lone:
                        break
                    while lone:
                        yield from session.collector.take_table(lone.pop())
            # What `cleanup` yields has the reducer's columns, so it has no place after a combiner.
            yield from session.finish(with_rows=not combining)
