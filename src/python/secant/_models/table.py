"""The judgements of all calls, as a table of text and as a web page."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence

from .._result import Result
from .judge import Judgement
from .trace import printable

HEADINGS = ("", "module", "class", "forward", "backward", "of bound")
LABELS = {"pass": "ok", "fail": "FAIL", "inconclusive": "?"}

WIDTH = 960
HEIGHT = 220
MARGIN = 48

STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1040px; margin: 0 auto; padding: 16px 20px }
pre { white-space: pre-wrap; background: #8882; padding: 8px 10px; font-size: 13px }
td, th { text-align: left; padding: 2px 14px 2px 0; border-bottom: 1px solid #8884 }
table { border-collapse: collapse; font-size: 13px }
svg { max-width: 100% } text { fill: #888; font-size: 11px } line { stroke: #8885 }
.forward { fill: #2b7bdc; color: #2b7bdc } .backward { fill: #c98a12; color: #c98a12 }
.fail { fill: #dc2b36; color: #dc2b36 }
"""


def _share(result: Result) -> str:
    if result.verdict == "inconclusive":
        return ""
    return "exact" if result and result.resolution == 0 else f"{result.bound_fraction:.2f}"


def _cells(judgement: Judgement) -> tuple[str, ...]:
    names = (printable(judgement.path) or "(the model)", printable(judgement.kind))
    result = judgement.result
    if result is None:
        return ("-", *names, "", "", "")

    backward = "" if judgement.backward_error is None else f"{judgement.backward_error:.1e}"
    label = "warn" if result and judgement.stock_sums else LABELS[result.verdict]
    return (label, *names, f"{judgement.forward_error:.1e}", backward, _share(result))


def as_text(judgements: Sequence[Judgement]) -> str:
    rows = [HEADINGS, *map(_cells, judgements)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _has_failed(judgement: Judgement) -> bool:
    return judgement.result is not None and judgement.result.verdict == "fail"


def _plot(judgements: Sequence[Judgement], series: dict[str, list[float | None]]) -> str:
    """Returns a dot for each call, in their order and on a logarithmic scale. One that is not finite is at the top."""
    decades = [math.log10(value) for values in series.values() for value in values if value and math.isfinite(value)]
    lowest = math.floor(min(decades, default=-1))
    highest = max(math.ceil(max(decades, default=0)), lowest + 1)

    def height_of(decade: float) -> float:
        return 10 + (HEIGHT - 20) * (highest - min(decade, highest)) / (highest - lowest)

    parts = []
    for decade in range(lowest, highest + 1, 1 + (highest - lowest) // 10):
        y = height_of(decade)
        parts.append(
            f'<line x1="{MARGIN}" x2="{WIDTH}" y1="{y:.0f}" y2="{y:.0f}"/><text y="{y + 4:.0f}">1e{decade}</text>'
        )

    for name, values in series.items():
        for position, (judgement, value) in enumerate(zip(judgements, values)):
            if not value:
                continue
            x = MARGIN + (WIDTH - MARGIN) * (position + 0.5) / len(judgements)
            y = height_of(math.log10(value) if math.isfinite(value) else highest)
            look = 'class="fail" r="5"' if _has_failed(judgement) else f'class="{name}" r="2.5"'
            title = html.escape(f"{printable(judgement.path)}: {value:.2g}")
            parts.append(f'<circle {look} cx="{x:.1f}" cy="{y:.1f}"><title>{title}</title></circle>')
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}">{"".join(parts)}</svg>'


def as_page(judgements: Sequence[Judgement], message: str) -> str:
    errors = {
        "forward": [judgement.forward_error or None for judgement in judgements],
        "backward": [judgement.backward_error for judgement in judgements],
    }
    shares = [None if judgement.result is None else judgement.result.bound_fraction for judgement in judgements]

    rows = ["<tr>" + "".join(f"<th>{heading}" for heading in HEADINGS)]
    for judgement in judgements:
        start = '<tr class="fail">' if _has_failed(judgement) else "<tr>"
        rows.append(start + "".join(f"<td>{html.escape(cell)}" for cell in _cells(judgement)))

    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Secant compare</title><style>{STYLE}</style>
<h1>Secant compare</h1><pre>{html.escape(message)}</pre>
<h2>Relative error by depth</h2>
<p>Each dot is one call, in the order in which they ended: <span class="forward">forward</span>,
<span class="backward">backward</span>, <span class="fail">wrong</span>.</p>{_plot(judgements, errors)}
<h2>Share of the bound</h2>{_plot(judgements, {"forward": shares})}
<h2>Calls</h2><table>{"".join(rows)}</table></html>
"""
