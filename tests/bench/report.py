"""Tables, for the terminal and for docs/performance.md."""
import os
import platform
import re
import sys
from dataclasses import dataclass
from pathlib import Path

NONE = "-"


@dataclass
class Table:
    key: str
    columns: list
    rows: list

    def __str__(self):
        """Returns a padded Markdown table in which numeric columns are right-aligned."""
        columns = []
        for title, *cells in zip(self.columns, *self.rows):
            width = max(3, len(title), *map(len, cells))
            is_numeric = all(re.fullmatch(r"[-\d.,]*", cell) for cell in cells)
            pad = str.rjust if is_numeric else str.ljust
            rule = "-" * (width - 1) + (":" if is_numeric else "-")
            columns.append([pad(cell, width) for cell in (title, rule, *cells)])
        return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns))


def create_table(key, rows):
    """Builds a Table from {column: cell} dicts. Missing cells become NONE."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return Table(key, columns, [[row.get(column, NONE) for column in columns] for row in rows])


def format_number(value):
    """Formats ints and values from 100 without decimals, and others with about three digits."""
    digits = 0 if value >= 100 else 1 if value >= 10 else 2 if value >= 1 else 3
    return f"{value:,}" if isinstance(value, int) else f"{value:,.{digits}f}"


def format_ms(seconds):
    return format_number(seconds * 1000)


def format_mib(size):
    return format_number(size / 2**20)


def print_progress(text):
    print(f"bench: {text}", file=sys.stderr, flush=True)


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return create_table("machine", [{
        "processor": model[1] if model else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "system": platform.freedesktop_os_release()["PRETTY_NAME"]}])


def update_page(tables, page):
    """Replaces the text between <!-- KEY --> and <!-- /KEY -->; skips tables without markers."""
    text = page.read_text()
    for table in tables:
        before, start, rest = text.partition(f"<!-- {table.key} -->\n")
        _, end, after = rest.partition(f"<!-- /{table.key} -->")
        if end:
            text = f"{before}{start}{table}\n{end}{after}"
    page.write_text(text)
