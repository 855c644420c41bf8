"""Keys that match our rows with those of another source."""

from collections.abc import Mapping, Sequence

from engine.errors import Invalid
from engine.frozen import frozen
from engine.ops import Partitioning
from engine.sql.text import name
from engine.sql.types import common_type, find_column
from engine.steps.base import Scope


@frozen
class Key:
    ours: str
    theirs: str
    #: Equal values of different types hash differently, so both sides are cast to this.
    type: str

    def our_value(self, table: str = "") -> str:
        return f"CAST({table}{name(self.ours)} AS {self.type})"

    def their_value(self, table: str = "") -> str:
        return f"CAST({table}{name(self.theirs)} AS {self.type})"

    def compared(self, operator: str = "=") -> str:
        return f"{self.our_value('ours.')} {operator} {self.their_value('theirs.')}"


def matched(
    scope: Scope, pairs: Mapping[str, str], sources: Sequence[str], setting_name: str = "by"
) -> list[Key]:
    side, keys = scope.side, []
    assert side is not None
    for ours, wanted in zip(scope.keys(list(pairs), setting_name), pairs.values(), strict=True):
        try:
            theirs = find_column(wanted, side)
        except Invalid as error:
            where = f"in {', '.join(sources)}."
            raise Invalid(error.message.replace("here.", where, 1), setting_name) from None
        type_ = common_type(scope.columns[ours], side[theirs])
        if type_ is None:
            raise Invalid(
                f"our {ours} is {scope.columns[ours].lower()}, and their {theirs} is "
                f"{side[theirs].lower()}. Cast one of them in a derive step.",
                setting_name,
            )
        keys.append(Key(ours, theirs, type_))
    return keys


def partitionings(keys: Sequence[Key]) -> tuple[Partitioning, Partitioning]:
    """Ours and theirs. Without keys, each task gets some of our rows and all of theirs."""
    return (
        Partitioning(", ".join(key.our_value() for key in keys) or None),
        Partitioning(", ".join(key.their_value() for key in keys) or None),
    )
