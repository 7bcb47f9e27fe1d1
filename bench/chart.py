"""Prints the tables of saved results, and draws them as an SVG with a panel for each setting."""

import argparse
from collections.abc import Iterator
from html import escape
from pathlib import Path

from results import CATCH_UP, FIRST_COPY, TARN, Result, by_setting, load, print_results

WIDTH = 900
COLUMN = WIDTH // 2
LABEL = 110
LONGEST_BAR = 130
LINE = 20
# The chart brings its own page, since an image cannot tell the colour of the one that shows it.
STYLE = """
    text { font: 12px system-ui, sans-serif; fill: #1f2328 }
    .title { font-size: 14px; font-weight: 600 }
    .quiet { fill: #59636e }
    .page { fill: #fff }
    .tarn { fill: #0b6bcb }
    .peer { fill: #b3701a }
    .baseline { fill: #8c959f }
    @media (prefers-color-scheme: dark) {
      text { fill: #e6edf3 }
      .quiet { fill: #9ba5b0 }
      .page { fill: #14181e }
      .tarn { fill: #58a6ff }
      .peer { fill: #d9a04b }
    }
"""
FOOTNOTE = (
    "Median time and CPU time, and peak memory. Each panel has its own scale."
    " Grey bars write nothing. * A full reload, with no reader of the log."
)


def draw(results: list[Result]) -> str:
    shapes, top = [], 0
    for setting, jobs in by_setting(results).items():
        top += LINE + 8
        shapes.append(text(12, top, str(setting), "title"))
        for column, job in enumerate([FIRST_COPY, CATCH_UP]):
            shapes += panel(column * COLUMN, top + LINE, job, jobs[job])
        top += LINE * (1 + max(map(len, jobs.values()))) + 4
    shapes.append(text(12, top + LINE, FOOTNOTE, "quiet"))
    height = top + LINE + 12
    size = f'width="{WIDTH}" height="{height}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {height}">',
            "<title>The time that Tarn, its baselines and its peers take</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="page" {size} rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def panel(left: int, top: int, job: str, results: list[Result]) -> Iterator[str]:
    """A job that was not finished has its reason and no bar."""
    yield text(left + 12, top, job, "quiet")
    longest = max((result.median or 0 for result in results), default=0)
    for line, result in enumerate(results, 1):
        x, y = left + 12 + LABEL, top + line * LINE
        mark = " *" if result.method and not result.is_baseline else ""
        yield text(left + 12, y, result.program + mark)
        if not result.median:
            yield text(x, y, result.failure, "quiet")
            continue
        kind = "baseline" if result.is_baseline else "tarn" if result.program == TARN else "peer"
        length = max(1, round(LONGEST_BAR * result.median / longest))
        yield f'<rect class="{kind}" x="{x}" y="{y - 11}" width="{length}" height="14"/>'
        cpu = f", CPU {result.median_cpu:.1f} s" if result.median_cpu else ""
        figures = f"{result.median:.1f} s{cpu}, {result.peak_megabytes:,.0f} MB"
        yield text(x + length + 6, y, figures)


def text(x: int, y: int, content: str, kind: str = "") -> str:
    style = f' class="{kind}"' if kind else ""
    return f'<text x="{x}" y="{y}"{style}>{escape(content)}</text>'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files of `run.py --save`")
    parser.add_argument("--output", type=Path, required=True, help="the SVG file")
    arguments = parser.parse_args()
    results = load(arguments.results)
    print_results(results)
    arguments.output.write_text(draw(results))


if __name__ == "__main__":
    main()
