"""Injects a fault at each file system call, and checks recovery.

The app must start with the complete old patch, the complete new patch or none. No acknowledged push
is lost, a repeated push succeeds, and no stale files remain.
"""
import errno
import itertools
import os
import re
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from support.device import MODES, Device, run, wait_until
from support.procfs import read_process_stat
from support.recovery import LOADERS, AppUnderTest, PatchSet

KILL = 0


class Scenario(NamedTuple):
    loader: str
    history: list  # the patches that have run
    pushed: tuple  # under the fault
    final: int  # what must run in the end


SCENARIOS = {
    "first": Scenario("patchd", [], ("patch", 2), 2),
    "upgrade-and-collect": Scenario("patchd", [1, 2], ("patch", 3), 3),
    "revoke": Scenario("patchd", [1, 3], ("revoke", 3), 1),
    "tinker-upgrade": Scenario("tinker", [1], ("patch", 3), 3),
    "tinker-revoke": Scenario("tinker", [1], ("revoke", 1), 0),
}


@pytest.fixture(scope="module")
def patch_sets(publisher):
    return {loader: PatchSet(publisher, loader) for loader in LOADERS}


class Injector:
    """Counts the mutating calls, or the others if `reads`. With `uid`, counts only that uid's."""

    def __init__(self, device, reads, uid):
        self.counted = not reads, uid
        self.plan = device.root / "plan"
        self.plan.write_bytes(bytes(16))
        self.plan.chmod(0o666)
        library = device.share_file(Path(os.environ["PATCHD_BUILD"]) / "tests/faults/libinject.so")
        self.preload = {**os.environ, "LD_PRELOAD": str(library), "FAULT_PLAN": str(self.plan)}

    def arm(self, countdown, fault=KILL):
        with self.plan.open("r+b", buffering=0) as plan:
            plan.write(struct.pack("<iiii", countdown, fault, *self.counted))

    def has_fired(self):
        return struct.unpack_from("<i", self.plan.read_bytes())[0] <= 0


def is_running(pid, group):
    stat = read_process_stat(pid)
    return stat and stat.process_group == group and (stat.state != "Z" or stat.thread_count > 1)


def kill_daemon(device):
    daemon, device.daemon = device.daemon, None
    daemon.kill()
    daemon.wait()
    pids = [name for name in os.listdir("/proc") if name.isdigit()]
    wait_until(lambda: not any(is_running(pid, daemon.pid) for pid in pids),
               "the workers to die with the daemon")


def push_under_fault(tested_app, scenario, injector, point, fault):
    """Returns whether the fault fired and whether the push was acknowledged. Kills the daemon."""
    device = tested_app.device
    device.start(env=injector.preload, process_group=0)
    tested_app.wait_for_workers()
    injector.arm(point, fault)
    acknowledged = tested_app.push(*scenario.pushed)
    # After EIO the daemon retries and the app starts. Other faults leave the state as it is.
    for action in (tested_app.wait_for_workers, lambda: tested_app.run_app(injector.preload)):
        if fault == errno.EIO or not injector.has_fired():
            action()
    fired = injector.has_fired()
    injector.arm(0)
    assert fault == KILL or device.daemon.poll() is None
    kill_daemon(device)
    return fired, acknowledged


def read_stored_rows(device):
    """Returns the rows that SQLite recovers from a copy of the database, without the event log,
    which does not affect recovery."""
    copy = device.root / "copy.db"
    for suffix in ("", "-wal"):
        shutil.copyfile(f"{device.store}/patchd.db{suffix}", f"{copy}{suffix}")
    with closing(sqlite3.connect(copy)) as database:
        tables = database.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'events'").fetchall()
        return tuple(row for table, in tables for row in database.execute(f"SELECT * FROM {table}"))


def snapshot_state(tested_app):
    """Returns the persistent state that recovery depends on, without pids, inodes and
    timestamps."""
    files = []
    for top in (tested_app.device.store, tested_app.tinker.parent):
        for directory, _, names in os.walk(top):
            normalized_path = re.sub(r"(trash-|/\.)\d+", r"\1", directory)
            files.append((normalized_path, "", b""))
            for name in names:
                if directory.endswith("patchd.starts"):
                    files.append((normalized_path, "", Path(directory, name).read_bytes()[:1]))
                elif not name.startswith("patchd.db"):
                    files.append((normalized_path, name, Path(directory, name).read_bytes()))
    return hash((tuple(sorted(files)), read_stored_rows(tested_app.device)))


def check_recovery(tested_app, scenario, acknowledged):
    final = scenario.final
    assert tested_app.start() <= {0, final, *scenario.history[-1:]}
    tested_app.device.start()
    assert tested_app.start() == {final} or not acknowledged
    assert tested_app.push(*scenario.pushed) and tested_app.start() == {final}
    tested_app.assert_no_leftovers(final)
    tested_app.device.stop()


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
@pytest.mark.parametrize("mode", MODES)
def test_recovery_from_a_fault_at_every_call(mode, scenario, patch_sets, request):
    reads = request.config.getoption("reads")
    with Device(mode) as device:
        tested_app = AppUnderTest(device, patch_sets[scenario.loader])
        # Outside the app's directory, the loader makes no difference.
        injector = Injector(device, reads,
                            tested_app.app.get_uid() if scenario.loader == "tinker" else 0)
        device.start()
        for number in scenario.history:
            assert tested_app.push("patch", number)
            tested_app.run_app()
            assert tested_app.start() == {number}
        tested_app.wait_for_workers()
        device.stop()
        data, pristine = device.root / "data", device.root / "pristine"
        data.rename(pristine)

        recovered = set()
        # A kill before a read leaves the same state as a kill before the next write.
        for fault in [errno.EIO] if reads else [KILL, errno.ENOSPC, errno.EIO]:
            for point in itertools.count(1):
                shutil.rmtree(data, ignore_errors=True)
                run("cp", "-aT", pristine, data)
                device.stderr.write_text(f"{errno.errorcode.get(fault, 'kill')} at call {point}\n")
                fired, acknowledged = push_under_fault(tested_app, scenario, injector, point, fault)
                # Many faults leave the same state, so each state is checked once.
                state = snapshot_state(tested_app), acknowledged
                if state not in recovered:
                    recovered.add(state)
                    check_recovery(tested_app, scenario, acknowledged)
                if not fired:
                    break
            assert acknowledged and point > 10
            print(f"{point} calls, {len(recovered)} states so far")


def test_a_transient_read_error_does_not_discard_the_store(patch_sets):
    """The subset of --reads whose errors SQLite reports as corruption."""
    with Device() as device:
        tested_app = AppUnderTest(device, patch_sets["patchd"])
        injector = Injector(device, reads=True, uid=0)
        for point in range(1, 20):
            push_under_fault(tested_app, SCENARIOS["revoke"], injector, point, errno.EIO)
        assert not (device.store / "damaged.db").exists()
