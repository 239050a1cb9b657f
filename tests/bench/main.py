"""Measures patchd and its peers. Each part_NAME.py in this directory is one part.

A part has `run(bench)`, which returns a list of report.Table, and may name in SUITES the
directories of tests/ whose packages it needs.
"""
import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chart
import compare
import pairs
import report

from support.device import Publisher, get_program_path

ROOT = Path(os.environ["PATCHD_ROOT"])
PARTS = sorted((path.stem.removeprefix("part_") for path in Path(__file__).parent.glob("part_*")),
               key=lambda name: (name != "corpus", name != "holdout", name))


class Bench:
    """The programs, signing key and temporary directory that all parts share."""

    def __init__(self, directory, with_peers):
        self._directory, self.with_peers = directory, with_peers
        self.patchctl, self.patchd = get_program_path("patchctl"), get_program_path("patchd")
        self.publisher = Publisher(self.create_directory())

    def create_directory(self):
        return Path(tempfile.mkdtemp(dir=self._directory))

    get_pair = staticmethod(pairs.get_pair)


def run_part(name, bench):
    part = importlib.import_module(f"part_{name}")
    suites = [f"tests/{suite}" for suite in getattr(part, "SUITES", [])]
    subprocess.run(["sh", "-ec", '. "$0"; install_packages "$@"',
                    ROOT / "tests/support/common.sh", *suites], check=True)
    return part.run(bench)


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__.splitlines()[0],
        epilog=f"The parts are {', '.join(PARTS)}. docs/performance.md has the method.")
    parser.add_argument("targets", nargs="*", metavar="PART | PAIR | OLD NEW",
                        help="all parts by default; OLD and NEW are APKs or libraries")
    parser.add_argument("--no-peers", action="store_true", help="only patchd and the floor")
    parser.add_argument("--write", action="store_true",
                        help="update the chart and the tables that docs/performance.md has")
    arguments = parser.parse_args()
    arguments.files = len(arguments.targets) == 2 and all(map(os.path.isfile, arguments.targets))
    unknown = set(arguments.targets) - set(PARTS) - set(pairs.ALL_PAIRS)
    if unknown and not arguments.files:
        parser.error(f"{min(unknown)} is not a part, a pair or one of two files")
    if arguments.write and (arguments.no_peers or set(arguments.targets) - set(PARTS)):
        parser.error("--write needs whole parts, with the peers")
    return arguments


def run_targets(arguments, bench):
    """Yields each table as soon as it is measured."""
    if arguments.files:
        pair = pairs.create_pair(*arguments.targets, bench.create_directory())
        yield from compare.measure_pairs(bench, "yours", [pair])
        return
    if chosen := [pairs.get_pair(name) for name in arguments.targets if name in pairs.ALL_PAIRS]:
        yield from compare.measure_pairs(bench, "chosen", chosen)
    for name in arguments.targets or PARTS:
        if name in PARTS:
            yield from run_part(name, bench)


def main():
    arguments = parse_arguments()
    start, tables = time.monotonic(), [report.describe_machine()]
    print(tables[0], end="\n\n")
    with tempfile.TemporaryDirectory(prefix="patchd-bench-") as directory:
        for table in run_targets(arguments, Bench(directory, not arguments.no_peers)):
            print(f"{table.key}\n{table}\n", flush=True)
            tables.append(table)
            if arguments.write:
                report.update_page(tables, ROOT / "docs/performance.md")
                chart.write_svg(tables, ROOT / "docs/performance.svg")
    print(f"bench: {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
