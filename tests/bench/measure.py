"""Times patchd through the commands that users run, and checks what it staged."""
import contextlib
import io
import json
import os
import signal
import statistics
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pairs

from support.device import Device, run

RUNS = 11
ABIS = ",".join(pairs.ABI_OF_MACHINE.values())


def time_call(action, *arguments, **options):
    """Calls `action` and returns (elapsed seconds, its result)."""
    start = time.perf_counter()
    result = action(*arguments, **options)
    return time.perf_counter() - start, result


@dataclass
class PackResult:
    bundle: Path
    seconds: float
    description: dict  # from `patchctl inspect`

    @property
    def size(self):
        return self.bundle.stat().st_size


def time_pack(bench, base, *source, runs=3):
    results = [
        time_call(bench.publisher.pack, base, None, 1, "--force", *source) for _ in range(runs)
    ]
    bundle = results[0][1]
    return PackResult(bundle, statistics.median(seconds for seconds, _ in results),
                      json.loads(run(bench.patchctl, "inspect", bundle, "--json").stdout))


def read_staged_entries(files):
    """{name in the APK: bytes}"""
    entries = {}
    for path, contents in files.items():
        if path.endswith(".apk"):
            with zipfile.ZipFile(io.BytesIO(contents)) as archive:
                entries |= {name: archive.read(name) for name in archive.namelist()}
        else:
            entries[path.removeprefix("dex/")] = contents
    return entries


def check_against_fixed(pair, files):
    """Asserts that every changed entry is staged, and every staged entry equals the fixed APK's."""
    staged = read_staged_entries(files)
    for name in pairs.UNPATCHED_ENTRIES:
        staged.pop(name, None)
    with zipfile.ZipFile(pair.new) as fixed:
        mismatched = [name for name, contents in staged.items() if fixed.read(name) != contents]
        expected = {name for changes in pair.changes.values() for name in changes}
        if "res" in pair.changes:
            expected |= {name for name in fixed.namelist()
                         if pairs.get_entry_kind(name) == "res" and not name.endswith("/")}
    assert not mismatched, f"{pair.name}: {mismatched[0]} is not the fixed APK's"
    assert expected <= set(staged), f"{pair.name}: {min(expected - set(staged))} is not staged"


@dataclass
class PushResult:
    seconds: float  # until `patchctl push` returns
    app_seconds: float  # of the app's next patchd_start, which in handoff mode does the staging
    peak: int  # resident bytes, of the daemon or any worker
    files: dict  # {path in the patch directory: bytes}


def stop_timed_daemon(device):
    """Stops the daemon and returns its peak resident bytes. GNU time does not forward SIGTERM."""
    timer, device.daemon = device.daemon, None
    daemon = Path(f"/proc/{timer.pid}/task/{timer.pid}/children").read_text()
    os.kill(int(daemon), signal.SIGTERM)
    assert timer.wait() == 0, device.stderr.read_text()
    return int(device.stderr.read_text().splitlines()[-1]) << 10


def push_once(base, packed, publisher, mode, start_app):
    # A device prints its daemon's log at the end.
    with contextlib.redirect_stdout(io.StringIO()), Device(mode, abis=ABIS) as device:
        device.trust(publisher)
        app = device.install(
            base, packed.description["package"], packed.description["version_code"]
        )
        device.start(prefix=["time", "-f", "%M"])
        try:
            device.get_status()
            os.sync()
            seconds, _ = time_call(device.push, packed.bundle)
            app_seconds = device.launch(app).microseconds / 1e6 if start_app else 0
        finally:
            peak = stop_timed_daemon(device)
        (directory,) = device.root.glob(f"data/user*/0/{app.package}/tinker/patch-*")
        return PushResult(seconds, app_seconds, peak,
                          {str(path.relative_to(directory)): path.read_bytes()
                           for path in directory.rglob("*") if path.is_file()})


def time_push(bench, base, packed, mode="direct", start_app=False, runs=RUNS):
    """Pushes to a new device in each run. Returns the median times and the highest peak."""
    results = [push_once(base, packed, bench.publisher, mode, start_app) for _ in range(runs)]
    return PushResult(statistics.median(each.seconds for each in results),
                      statistics.median(each.app_seconds for each in results),
                      max(each.peak for each in results), results[0].files)


def measure_floor(bench, pair, files):
    directory, paths = bench.create_directory(), []
    for contents in files.values():
        paths.append(directory / str(len(paths)))
        paths[-1].write_bytes(contents)
    os.sync()
    floor_program = Path(os.environ["PATCHD_BUILD"], "tests/bench/floor")
    return statistics.median(float(run(floor_program, pair.old, pair.new, directory, *paths).stdout)
                             for _ in range(RUNS))


def get_memory_bound(pair):
    """2.5 times the largest file that changed, plus 8 MiB."""
    largest = max(len(contents) for changes in pair.changes.values()
                  for versions in changes.values() for contents in versions)
    return largest * 5 // 2 + (8 << 20)
