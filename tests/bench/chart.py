"""Draws the two headline ratios of each pair as an SVG."""
from xml.sax.saxutils import escape

import compare
from report import NONE

LABEL_WIDTH, BAR_WIDTH, PANEL_WIDTH, ROW_HEIGHT, TOP = 190, 210, 460, 22, 44
COLOURS = {"corpus": "#1f6fb2", "holdout": "#d98324"}


def draw_text(x, y, content, style=""):
    return f'<text x="{x:.0f}" y="{y}"{style}>{escape(content)}</text>'


def get_bars(tables, kind, column):
    """Yields (label, figure, colour) for each pair that has a value in `column`."""
    for part, colour in COLOURS.items():
        table = tables[f"{part}-{kind}"]
        for row in (dict(zip(table.columns, cells)) for cells in table.rows):
            if row[column] != NONE and row["pair"] != compare.MEAN:
                files = row.get("files", "dex")
                yield row["pair"] + ("" if files == "dex" else f" ({files})"), row[column], colour


def draw_panel(left, title, peer, rows):
    zero = left + LABEL_WIDTH
    scale = BAR_WIDTH / max(1, *(float(figure) for _, figure, _ in rows))
    yield draw_text(left + 10, 20, title, ' font-weight="bold"')
    for index, (label, figure, colour) in enumerate(rows):
        y, width = TOP + index * ROW_HEIGHT, float(figure) * scale
        yield draw_text(zero - 8, y + 12, label, ' text-anchor="end"')
        yield f'<rect x="{zero}" y="{y}" width="{width:.1f}" height="15" fill="{colour}"/>'
        yield draw_text(zero + width + 5, y + 12, figure)
    yield (f'<path d="M{zero + scale:.1f} {TOP - 4}v{len(rows) * ROW_HEIGHT}" stroke="#444" '
           'stroke-dasharray="3"/>')
    yield draw_text(zero + scale, TOP - 8, peer, ' text-anchor="middle" font-size="11"')


def write_svg(tables, path):
    """Does nothing unless `tables` has the results of both the corpus and the holdout part."""
    tables = {table.key: table for table in tables}
    if any(f"{part}-speed" not in tables for part in COLOURS):
        return
    sizes = list(get_bars(tables, "size", compare.SIZE_RATIO))
    speeds = list(get_bars(tables, "speed", compare.SPEED_RATIO))
    height = TOP + len(sizes) * ROW_HEIGHT + 30
    path.write_text("\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * PANEL_WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        *draw_panel(0, "Patch size, as a share of the best peer's", "best peer", sizes),
        *draw_panel(PANEL_WIDTH, "Push to staged, times as fast as Tinker's warm dex stage",
                    "Tinker", speeds),
        draw_text(10, height - 10, "■ pairs used for tuning", f' fill="{COLOURS["corpus"]}"'),
        draw_text(180, height - 10, "■ held-out pairs", f' fill="{COLOURS["holdout"]}"'),
        "</svg>\n"]))
