"""Draws docs/images/speed.svg from the first table of docs/performance.md: python -m scripts.chart"""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
AGENTS = ("pawl", "opencode", "pi", "Codex")
COLUMNS, PANEL_WIDTH, PANEL_HEIGHT, BAR = 3, 300, 122, 165
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #57606a } .title, text.pawl { fill: #1f2328; font-weight: 600 }
rect { fill: #afb8c1 } rect.pawl { fill: #0969da } rect.page { fill: #fff }
@media (prefers-color-scheme: dark) {
  text { fill: #9198a1 } .title, text.pawl { fill: #f0f6fc }
  rect { fill: #59636e } rect.pawl { fill: #4493f8 } rect.page { fill: #0d1117 }
}"""


def rows():
    table = re.search(r"^\| +\| pawl .*?\n\|[-|]+\n((?:\|.*\n)+)", (DOCS / "performance.md").read_text(), re.M)
    for line in table[1].splitlines():
        title, *cells = (cell.strip(" *") for cell in line.strip("|").split("|"))
        yield title, cells[: len(AGENTS)]


def panel(title, cells):
    values = [float(cell.replace(",", "")) if cell[0].isdigit() else 0 for cell in cells]
    yield f'<text class="title" y="0">{escape(title)}</text>'
    for place, (agent, cell, value) in enumerate(zip(AGENTS, cells, values, strict=True)):
        y, width = 22 + 20 * place, BAR * value / max(values)
        yield f'<text class="{agent}" x="62" y="{y}" text-anchor="end">{agent}</text>'
        yield f'<rect class="{agent}" x="70" y="{y - 11}" width="{max(width, bool(value)):.1f}" height="13" rx="2"/>'
        yield f'<text class="{agent}" x="{76 + width:.1f}" y="{y}">{escape(cell)}</text>'


panels = []
for n, row in enumerate(rows()):
    x, y = 16 + n % COLUMNS * PANEL_WIDTH, 28 + n // COLUMNS * PANEL_HEIGHT
    panels.append(f'<g transform="translate({x} {y})">{"".join(panel(*row))}</g>')
size = f'width="{COLUMNS * PANEL_WIDTH + 16}" height="{-(-len(panels) // COLUMNS) * PANEL_HEIGHT + 8}"'
head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><style>{STYLE}</style><rect class="page" {size}/>'
(DOCS / "images/speed.svg").write_text("\n".join([head, *panels, "</svg>\n"]))
