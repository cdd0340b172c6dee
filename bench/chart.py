"""The rows that have a peer, as bars."""

from html import escape

from bench.results import Row

LEFT, UNIT, STEP, LONGEST = 470, 50, 26, 6


def svg(rows: list[Row]) -> str:
    ratios = [(f"{row.work} ({row.against})", row.ratio or 0) for row in rows if row.is_peer]
    height = STEP * (len(ratios) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + UNIT * LONGEST + 60}"'
        f' height="{height}" font-family="sans-serif" font-size="13" fill="#1f2430">',
        "<title>Deck's speed as a multiple of the peer's</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT + UNIT}" y="18" text-anchor="middle">the peer</text>',
    ]
    for number, (label, ratio) in enumerate(ratios, start=1):
        top, width = STEP * number + 4, UNIT * min(ratio, LONGEST)
        cut = " (bar cut)" if ratio > LONGEST else ""
        parts += [
            f'<text x="{LEFT - 10}" y="{top + 13}" text-anchor="end">{escape(label)}{cut}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{width:.0f}" height="18" fill="#4263c7"/>',
            f'<text x="{LEFT + max(width, UNIT) + 6:.0f}" y="{top + 13}">{ratio:.1f}x</text>',
        ]
    parts.append(f'<path d="M{LEFT + UNIT} 24V{height - 18}" stroke="#1f2430"/></svg>')
    return "\n".join(parts) + "\n"
