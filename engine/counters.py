"""Counters, which add up the same in any order."""

import numbers
from decimal import Context, Decimal

Amount = int | float | Decimal
#: By group and name.
Counters = dict[tuple[str, str], Amount]
#: Our own, as users' code may change the thread's.
_EXACT = Context(prec=80, Emax=400, Emin=-400, traps=[])


def add(counters: Counters, key: tuple[str, str], amount: Amount) -> None:
    """Doubles are added as they are written, so that ten times 0.1 is 1."""
    total = counters.get(key, 0)
    if type(total) is int and type(amount) is int:
        counters[key] = total + amount
        return
    exact = _EXACT.add(_as_written(total), _as_written(amount))
    counters[key] = float(exact) if isinstance(total, float) or isinstance(amount, float) else exact


def _as_written(amount: Amount) -> Decimal:
    if isinstance(amount, Decimal):
        return amount
    if isinstance(amount, numbers.Integral):
        return Decimal(int(amount))
    return Decimal(repr(float(amount + 0)))  # text can't be added to
