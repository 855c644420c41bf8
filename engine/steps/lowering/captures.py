"""A match that captures only the groups in use, since each one slows it down."""

from collections.abc import Collection
from dataclasses import replace

from engine.frozen import frozen
from engine.ops import Columns, Op
from engine.parse import Captures
from engine.sql.expressions import Expression
from engine.sql.text import literal, name
from engine.steps.lowering.log_formats import Format
from engine.steps.lowering.parsing import Parser
from engine.steps.lowering.patterns import capturing, group_names, up_to_next_group

#: RE2 has a matcher for one-pass patterns that is several times as fast, but captures no more.
_ONE_PASS_GROUPS = 4


@frozen(kw_only=True)
class _Captures(Captures):
    log: Format

    def shared_with(self, other: Expression) -> Expression:
        assert isinstance(other, Captures)
        (column,) = self.uses
        return captures(column, self.log, {*self.groups, *other.groups})


def captures(column: str, log: Format, groups: Collection[str]) -> Captures:
    """Its first field comes from a match of the whole pattern. Others may be filled for a miss."""
    fields = [group for group in group_names(log.pattern) if group in groups]
    step = _ONE_PASS_GROUPS if log.one_pass else len(fields)
    matches: list[str] = []
    in_order: list[str] = []
    for end in range(len(fields), 0, -step):
        some = fields[max(0, end - step) : end]
        # One match checks the whole line, so those for earlier groups can stop short.
        pattern = up_to_next_group(log.pattern, some[-1]) if matches else log.pattern
        pattern = literal(capturing(pattern, some))
        matches.append(f"regexp_extract({name(column)}, {pattern}, {literal(some)})")
        in_order += some
    sql = matches[0] if len(matches) == 1 else f"struct_concat({', '.join(matches)})"
    return _Captures(sql, frozenset({column}), pattern=log.pattern, groups=tuple(in_order), log=log)


@frozen
class Matching:
    parse: Parser
    log: Format

    def pruned(self, needed: Columns) -> list[Op]:
        groups = [g for new, f in self.log.columns.items() if new in needed for g in f.groups]
        groups = groups or group_names(self.log.pattern)[:1]
        pieces = captures(self.parse.column, self.log, groups)
        return replace(self.parse, pieces=pieces).pruned(needed)
