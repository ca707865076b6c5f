# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Draws upstream's instructions beside ours, as SVG."""

from xml.sax.saxutils import escape

LEFT, TOP, SPAN, PITCH, BAR = 240, 66, 440, 42, 12
SERIES = [("rdma-core 65", "#8c8c8c"), ("libmana", "#0072b2")]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def draw(title: str, groups: dict[str, tuple[float, float]]) -> str:
    """Each group has a label, and a value for each series."""
    longest = max(number for values in groups.values() for number in values)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + SPAN + 50}"'
        f' height="{TOP + len(groups) * PITCH}" font-family="sans-serif" font-size="13"'
        ' fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(LEFT, 22, title),
    ]
    for index, (name, colour) in enumerate(SERIES):
        x = LEFT + 130 * index
        parts += [box(x, 35, BAR, colour), text(x + BAR + 6, 46, name)]
    for index, (label, values) in enumerate(groups.items()):
        y = TOP + index * PITCH
        parts.append(text(LEFT - 10, y + 18, label, "end"))
        for number, (_, colour) in zip(values, SERIES):
            width = SPAN * number / longest
            parts += [box(LEFT, y, width, colour), text(LEFT + width + 6, y + 11, f"{number:.0f}")]
            y += BAR + 3
    return "\n".join([*parts, "</svg>\n"])
