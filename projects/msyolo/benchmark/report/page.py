"""One HTML file that holds a benchmark's tables, charts and pictures, and loads nothing from elsewhere."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from msyolo.benchmark.files import write_text
from msyolo.benchmark.tables import Record, finished, mean_score, tables
from msyolo.defaults import SCORE_THR
from msyolo.scoring.curves import COCO_RECALLS

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ tables[0].title }}</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127; background: white; margin: 2em; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: .35em .55em; text-align: right; border-bottom: 1px solid #dde1e6; }
th[scope=row] { white-space: nowrap; }
th:first-child { text-align: left; }
thead th { border-bottom: 2px solid #1c2127; vertical-align: bottom; }
tbody tr:hover { background: #f3f5f8; }
.notes { color: #4a535e; font-size: 13px; max-width: 80em; padding-left: 1.2em; }
.flow { display: flex; flex-wrap: wrap; gap: .5em 1.5em; }
.key { display: inline-block; min-width: 1.6em; border-radius: 1em; text-align: center; }
figure { margin: 0; }
figcaption, h3 { font-size: 15px; font-weight: 600; margin: .8em 0 .3em; }
img { max-width: 100%; }
.strip { display: flex; gap: 6px; align-items: start; }
.strip img { min-width: 0; }
</style>
{% for table in tables %}
<h{{ loop.index }}>{{ table.title }}</h{{ loop.index }}>
<div class="scroll"><table>
<thead><tr>{% for cell in table.header %}<th scope="col">{{ cell }}</th>{% endfor %}</tr></thead>
<tbody>
{% for row in table.rows %}
<tr><th scope="row">{{ row[0] }}</th>{% for cell in row[1:] %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}
</tbody></table></div>
<ul class="notes">{% for note in table.notes %}<li>{{ note }}</li>{% endfor %}</ul>
{% endfor %}
{% if names %}
<h2>Accuracy and speed</h2>
<div class="flow">
{% for name in names %}
<span><span class="key" style="background: {{ colour(loop.index0) }}">{{ loop.index }}</span> {{ name }}</span>
{% endfor %}
</div>
<div class="flow">
{% for caption, chart in charts %}
<figure><figcaption>{{ caption }}</figcaption><img src="{{ chart }}" alt="{{ caption }}"></figure>
{% endfor %}
</div>
<h2>The same images, by each model</h2>
<p>Detections with a score from {{ score_thr }}, in {{ shown | join(", ") }}.
At IoU 0.5, hits are green, missed objects yellow, false alarms red, and detections of difficult objects blue.</p>
{% for name, strip in strips %}
<h3>{{ name }}</h3>
<div class="strip">{% for picture in strip %}<img src="{{ picture }}" alt="{{ shown[loop.index0] }}">{% endfor %}</div>
{% endfor %}
{% endif %}
</html>
"""


def write_report(
    path: Path, results: Record, shown: Sequence[str], strips: Sequence[tuple[str, Sequence[Path]]]
) -> None:
    """Write the report.

    Args:
        shown: The names of the pictured images.
        strips: Headings, each with one JPEG file for each of `shown`.
    """
    rows = finished(results)
    charts = []
    if rows:
        timed = {index: row for index, row in enumerate(rows) if row["cost"]}
        if points := {index: (row["cost"]["fps"], mean_score(row, "mAP50") or 0) for index, row in timed.items()}:
            charts.append(("Accuracy against speed", _accuracy_against_speed(points)))
        present = list(rows[0]["runs"][0]["curves"])
        panels = {name: [name] for name in results["classes"].values() if name in present}
        for caption, names in [("all classes", present), *(panels.items() if len(present) > 1 else ())]:
            lines = [np.mean([run["curves"][name] for run in row["runs"] for name in names], 0) for row in rows]
            charts.append((f"Precision and recall at IoU 0.5: {caption}", _precision_recall(lines)))
    page = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined).from_string(_PAGE)
    text = page.render(
        tables=tables(results),
        names=[row["name"] for row in rows],
        colour=_colour,
        charts=[(caption, _chart(figure)) for caption, figure in charts],
        score_thr=SCORE_THR,
        shown=shown,
        strips=[(name, [_embedded("jpeg", file.read_bytes()) for file in files]) for name, files in strips],
    )
    write_text(path, text)


def _colour(index: int) -> str:
    """Ten strong colours, then their ten pale twins."""
    return to_hex(colormaps["tab20"](2 * index % 20 + index // 10 % 2))


def _accuracy_against_speed(points: dict[int, tuple[float, float]]) -> Figure:
    """The charts hold no names: detector i is number i + 1, in `_colour(i)`."""
    figure = Figure((5.4, 4))
    axes = figure.add_axes((0.17, 0.13, 0.8, 0.84), xlabel="images per second, batch 1", ylabel="mAP50")
    for index, point in points.items():
        axes.scatter(*point, s=190, color=_colour(index), alpha=0.85, zorder=2)
        axes.annotate(str(index + 1), point, ha="center", va="center_baseline", size=8)
    fps = [speed for speed, _ in points.values()]
    if max(fps) > 5 * min(fps):
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.12)
    axes.grid(alpha=0.3)
    return figure


def _precision_recall(curves: Sequence[np.ndarray]) -> Figure:
    """One line for each detector's precision at `COCO_RECALLS`."""
    figure = Figure((4, 4))
    axes = figure.add_axes((0.15, 0.13, 0.81, 0.84), xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    for index, precision in enumerate(curves):
        axes.plot(COCO_RECALLS, precision, color=_colour(index))
    axes.grid(alpha=0.3)
    return figure


def _chart(figure: Figure) -> str:
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", metadata={"Date": None})
    return _embedded("svg+xml", drawing.getvalue())


def _embedded(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
