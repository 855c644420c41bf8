"""The ratios as an SVG chart: for each comparison, mrweb's time as a share of the peer's."""

import math
from collections.abc import Iterator
from html import escape
from itertools import groupby

from benchmarks.figures import Ratio

_WIDTH, _ROW, _TOP = 860, 26, 84
_LEFT, _RIGHT = 310, 670  # the bars' span

# The chart has a background of its own, because a page's theme need not be the system's.
_STYLE = """
svg { --paper: #fff; --ink: #1f2328; --soft: #59636e; --rule: #d8dee4; --faster: #2f6fdb;
  --slower: #c9620a; font: 13px system-ui, -apple-system, "Segoe UI", sans-serif }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --soft: #9aa4af; --rule: #30363d; --faster: #4c8df6;
    --slower: #e8923a }
}
text { fill: var(--ink); dominant-baseline: central; font-variant-numeric: tabular-nums }
.paper { fill: var(--paper) } .soft { fill: var(--soft) } .strong { font-weight: 600 }
.title { font-size: 16px; font-weight: 600 } .end { text-anchor: end } .mid { text-anchor: middle }
.rule { stroke: var(--rule) } .level { stroke: var(--soft); stroke-dasharray: 3 3 }
.faster { fill: var(--faster) } .slower { fill: var(--slower) }
"""


def svg(ratios: list[Ratio], caption: str) -> str:
    most = max(1, *(ratio.value for ratio in ratios))
    step = math.ceil(most / 3) / 2
    ticks = [step * n for n in range(math.ceil(most / step) + 1)]
    unit = (_RIGHT - _LEFT) / ticks[-1]
    rows, y = [], _TOP
    for against, group in groupby(ratios, lambda ratio: ratio.against):
        rows.append(_line(20, y, _WIDTH - 20, y, "rule"))
        rows.append(_text(20, y + 5 + _ROW / 2, against, "strong"))
        for ratio in group:
            rows.extend(_row(ratio, y + 5 + _ROW / 2, unit))
            y += _ROW
        y += 10
    height = y + 62
    title = "mrweb's wall time as a share of each peer's"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}"'
        f' viewBox="0 0 {_WIDTH} {height}" role="img">',
        f"<title>{title}</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="paper" width="{_WIDTH}" height="{height}" rx="8"/>',
        _text(20, 26, title, "title"),
        _text(20, 48, "Shorter is better. Left of the dashed line, mrweb is faster.", "soft"),
        *_axis(ticks, unit, y),
        *rows,
        _text(20, height - 20, caption, "soft"),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"


def _row(ratio: Ratio, y: float, unit: float) -> Iterator[str]:
    yield _text(_LEFT - 10, y, ratio.workload, "soft end")
    yield _bar(_LEFT, y, ratio.value * unit, "faster" if ratio.value <= 1 else "slower")
    yield _text(_WIDTH - 140, y, f"{ratio.value:.2f}×", "strong end")
    yield _text(_WIDTH - 80, y, f"{ratio.ours:.1f} s", "soft end")
    yield _text(_WIDTH - 20, y, f"{ratio.theirs:.1f} s", "soft end")


def _axis(ticks: list[float], unit: float, bottom: float) -> Iterator[str]:
    for inset, heading in ((140, "ratio"), (80, "mrweb"), (20, "peer")):
        yield _text(_WIDTH - inset, _TOP - 13, heading, "soft end")
    for tick in ticks:
        x = _LEFT + tick * unit
        yield _text(x, bottom + 14, f"{tick:g}×", "soft mid")
        if tick != 1:
            yield _line(x, _TOP, x, bottom, "rule")
    yield _line(_LEFT + unit, _TOP, _LEFT + unit, bottom, "level")
    yield _line(20, bottom, _WIDTH - 20, bottom, "rule")


def _bar(x: float, y: float, width: float, style: str) -> str:
    return f'<rect class="{style}" x="{x:g}" y="{y - 7:g}" width="{width:.1f}" height="14" rx="2"/>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<path class="{style}" d="M{x1:g} {y1:g}L{x2:g} {y2:g}"/>'


def _text(x: float, y: float, text: str, style: str) -> str:
    return f'<text class="{style}" x="{x:g}" y="{y:g}">{escape(text)}</text>'
