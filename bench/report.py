"""Progress goes to standard error, and results to standard output as Markdown."""

import sys
from collections.abc import Mapping, Sequence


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
