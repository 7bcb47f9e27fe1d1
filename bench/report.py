"""Progress goes to standard error, and results to standard output as Markdown."""

import sys
from collections.abc import Mapping, Sequence

type Line = dict[str, object]


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_table(caption: str, rows: Sequence[Mapping[str, object]]) -> None:
    """The keys of the first row are the headings."""
    lines = [list(rows[0]), *([str(row.get(name, "")) for name in rows[0]] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{caption}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def against(value: float, target: float | None, unit: str = "") -> str:
    """A figure beside its target, which is an upper limit."""
    digits = 0 if isinstance(value, int) else 1 if unit else 2
    figure = f"{value:,.{digits}f}{unit}"
    if value <= 0:
        return "lost in the noise"
    if target is None:
        return figure
    return f"{figure} (target {target:g}{', missed' if value > target else ''})"
