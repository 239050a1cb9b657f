"""A 64 MiB push through adb forward, beside `adb push` of the same file."""
import json

from report import create_table, format_ms, format_number, print_progress

from support import device

SCRIPT = """. "$PATCHD_ROOT/tests/support/common.sh"; . "$PATCHD_ROOT/tests/adb/adbd.sh"
run_confined "$PYTHON" -m adb.speed "$1"
"""


def run(bench):
    print_progress("pushing through adb")
    directory = bench.create_directory()
    device.run("sh", "-ec", SCRIPT, "sh", directory)
    results = json.loads((directory / "result.json").read_text())
    return [create_table("adb", [
        {"link": link, "adb push, ms": format_ms(times["adb"]),
         "until stored, ms": format_ms(times["stored"]),
         "share of adb's speed, %": format_number(100 * times["adb"] / times["stored"]),
         "until staged, ms": format_ms(times["staged"])}
        for link, times in results.items()])]
