"""Times statements on any engine, and checks the rows that they return."""

import math
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

type Rows = Sequence[Sequence[Any]]
type Engine = Callable[[str], Rows]


def timed(engine: Engine, statement: str) -> tuple[float, Rows]:
    started = time.perf_counter()
    rows = engine(statement)
    return time.perf_counter() - started, rows


def checked_seconds(engine: Engine, statement: str, expected: Rows) -> float:
    seconds, rows = timed(engine, statement)
    expect(statement, rows, expected)
    return seconds


def medians(repeats: int, trials: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """The trials take turns, so that a slow spell of the machine affects them all."""
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(repeats)]
    return {name: statistics.median(each[name] for each in rounds) for name in trials}


def warm_medians(repeats: int, trials: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """The same, after one round that does not count."""
    medians(1, trials)
    return medians(repeats, trials)


def expect(what: str, rows: Rows, expected: Rows) -> None:
    if not same_rows(rows, expected):
        sys.exit(f"error: {what}\n  gives {rows[:5]}\n  and not {expected[:5]}")


def same_rows(rows: Rows, expected: Rows) -> bool:
    return list(map(len, rows)) == list(map(len, expected)) and all(
        all(map(_same_cell, row, other)) for row, other in zip(rows, expected, strict=True)
    )


def _same_cell(cell: Any, expected: Any) -> bool:
    """Either may be text. A floating-point sum depends on the order of its terms."""
    if cell is None or expected is None:
        return cell is None and expected in (None, "", "NULL")
    if str(cell) == str(expected):
        return True
    try:
        if isinstance(cell, float) or isinstance(expected, float):
            return math.isclose(float(cell), float(expected), rel_tol=1e-9)
        return Decimal(cell) == Decimal(expected)
    except (InvalidOperation, TypeError, ValueError):
        return False
