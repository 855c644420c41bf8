"""What the steps that run users' code have in common, and the operations for Python."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine.code.python.functions import (
    GROUP,
    Mapper,
    Reducer,
    UserCode,
    check_types,
    defined_names,
)
from engine.code.sandbox.confine import obstacle
from engine.errors import Invalid
from engine.ops import Code, Prunable, Runner, Shuffle
from engine.sql.expressions import Expression, Term
from engine.sql.types import ARROW_INTEGERS, Schema
from engine.steps.base import Link, Scope, Step, declared
from engine.steps.lowering.ordering import Ordering, ascending, by_hash, sort_key
from engine.steps.settings import Name, setting

#: Types of keys that Arrow can group by.
_HASHED = {*ARROW_INTEGERS, "VARCHAR", "BLOB", "BOOLEAN", "DATE", "TIMESTAMP"}


class CodeStep(Step):
    is_code = True

    counters: list[str] = setting(
        "words", "Counters that start at 0, even if the code never adds to them.", []
    )
    pure: bool = setting(
        "boolean",
        "The code gives the same rows whenever it gets the same rows. It is then run once in a "
        "loop that doesn't change them, and resuming can reuse its job.",
        False,
    )
    secrets: list[Name] = setting(
        "words", "Secrets that the code gets, which are kept outside the workflow.", []
    )

    def require_runnable(self, scope: Scope) -> None:
        if (policy := scope.policy) is None:
            return
        if policy.confined and (reason := obstacle()):
            raise Invalid(
                f"code must run in a sandbox, and this machine can't make one, as {reason}. "
                "To run code unconfined, leave out --sandbox; on a server, an admin can set "
                "MRWEB_SANDBOX=off."
            )
        for name in self.secrets:
            if name.lower() not in policy.secrets:
                remedy = policy.missing_secret.format(name=name, NAME=name.upper())
                raise Invalid(f"there is no secret {name}. {remedy}", "secrets")

    def operation(self, run: Runner, incoming: Schema, outgoing: Schema) -> Code:
        # A secret may change, and must leave no trace in the job's fingerprint.
        pure = self.pure and not self.secrets
        return Code(run, incoming, outgoing, pure, secrets=tuple(self.secrets))


def code_file() -> Any:
    return setting(
        "code_file", "A Python file, in place of code. It can import modules beside it.", None
    )


def code_modules() -> Any:
    return setting("files", "Modules that the code can import: each file's name and text.", {})


def source_of(code: str | None, file: str | None, modules: Mapping[str, str]) -> UserCode:
    """Bundling has put a `file`, and what it imports, among the `modules`."""
    if code is not None and file is not None:
        raise Invalid("give either code or file.", "file")
    if file is not None and file not in modules:
        raise Invalid(f"there is no file {file}.", "file")
    if (text := code if file is None else modules[file]) is None:
        raise Invalid("this is missing. Give the code, or name a file.", "code")
    for name, module in modules.items():
        defined_names(module, name, "modules" if file is None else "file")
    return UserCode(text, {}, {}, file, modules)


def mapping(
    step: CodeStep, scope: Scope, source: UserCode, types: Mapping[str, str], config: Any
) -> Link:
    step.require_runnable(scope)
    if not defined_names(source.code) & {"mapper", "batch"}:
        raise Invalid("define mapper(row, ctx) or batch(table, ctx).", source.setting)
    columns = declared(types) or scope.columns
    check_types(scope.columns, columns)
    user_code = replace(source, config=config, params=dict(scope.compiler.params))
    mapper = Mapper(user_code, scope.columns, columns, bool(types))
    counters = tuple(("user", name) for name in step.counters)
    return Link(columns, [step.operation(mapper, scope.columns, columns)], counters=counters)


def reducing(
    step: CodeStep,
    scope: Scope,
    source: UserCode,
    types: Mapping[str, str],
    config: Any,
    keys: Sequence[str],
    terms: Sequence[Term],
) -> Link:
    step.require_runnable(scope)
    defined = defined_names(source.code)
    if "reducer" not in defined:
        raise Invalid("define reducer(key, rows, ctx).", source.setting)
    incoming, columns = scope.columns, declared(types) or scope.columns
    check_types(incoming, columns)
    user_code = replace(source, config=config, params=dict(scope.compiler.params))
    order = Ordering.of(terms, scope, keys)
    # Python's == would take two NaN keys for different groups.
    group = sort_key(ascending(keys), incoming) if keys else "''::BLOB"
    marks = {GROUP: Expression(group, frozenset(keys))}
    grouped = (order.prepare, order.select(order.clause(by_keys=True), columns=marks))
    given = incoming | {GROUP: "BLOB"}

    ops: list[Prunable] = []
    if combining := "combiner" in defined and scope.combine:
        combiner = Reducer(user_code, incoming, incoming, True, tuple(keys), "combiner")
        if scope.ordered and not terms and keys and all(incoming[k] in _HASHED for k in keys):
            ops = [step.operation(replace(combiner, is_grouped=False), incoming, incoming)]
        else:
            ops = [*grouped, step.operation(combiner, given, incoming)]
    reducer = Reducer(user_code, incoming, columns, bool(types), tuple(keys), "reducer")
    ops += [Shuffle(incoming, by_hash(keys)), *grouped, step.operation(reducer, given, columns)]
    return Link(
        columns,
        ops,
        ordered=False,
        counters=tuple(("user", name) for name in step.counters),
        combiner=(True, "the code defines a combiner") if combining else None,
    )
