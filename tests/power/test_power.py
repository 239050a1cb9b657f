"""Recovery after a power cut.

The app must start with the complete old or new patch, no acknowledged push is lost, the daemon
starts, a repeated push succeeds, and no stale files remain. The guest performs the writes and
recovers each disk. The same static programs then run on the recovered files on the host, which is
much faster.
"""
import itertools
import shutil
import sqlite3
import tarfile
from contextlib import closing

import pytest
from disks import FILE_SYSTEMS, Machine
from scenarios import INITIAL_STEPS, SCENARIOS, ScenarioRunner, get_durable_state

from support import wire
from support.device import MODES, Device, run, wait_until
from support.recovery import LOADERS, AppUnderTest, PatchSet

# Per scenario, so that each file system gets at least 150 cuts.
MIN_CUTS = 50


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    directory = tmp_path_factory.mktemp("machine")
    booted = Machine(directory)
    yield booted
    booted.guest.close()
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def patch_sets(publisher):
    return {loader: PatchSet(publisher, loader) for loader in LOADERS}


def assert_stored(tested_app, numbers):
    """Asserts that the store holds exactly the payloads of `numbers`."""
    payloads = [wire.split_bundle(tested_app.patch_set.get_signed_file("patch", each).read_bytes())[
        1] for each in numbers]
    expected = {(payload[at:at + wire.CHUNK],) for payload in payloads
                for at in range(0, len(payload), wire.CHUNK)}
    with closing(sqlite3.connect(tested_app.device.store / "patchd.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        wait_until(lambda: set(database.execute("SELECT data FROM chunks")) == expected,
                   "the store to hold just the payloads that it should")


def check_recovery(tested_app, steps, done):
    device = tested_app.device
    before = get_durable_state(steps[:done], device.mode)
    after = get_durable_state(steps[:done + 1], device.mode)
    # A withdrawal does not wait until the previous patch is rebuilt.
    between = {0} if after.staged < before.staged else set()
    assert tested_app.start() <= {before.staged, after.staged, *between}, "a staged patch was lost"

    device.start()
    states = tested_app.wait_for_workers()
    assert before.patches <= states.keys(), "a bundle was lost"
    assert all(states[each] == "STATE_REVOKED" for each in before.revoked), "a revoke was lost"
    assert tested_app.start() in ({before.expected}, {after.expected})

    started_steps = steps[:max(done + 1, len(INITIAL_STEPS))]
    final = get_durable_state(started_steps, device.mode)
    latest = [step for step in started_steps if step.number][-1]
    assert tested_app.push(latest.kind, latest.number) and tested_app.start() == {final.expected}
    tested_app.assert_no_leftovers(final.expected)
    assert_stored(tested_app, final.patches - final.revoked)
    device.stop()


def hash_archive(archive):
    with tarfile.open(archive) as files:
        return hash(frozenset((each.name, each.uid, each.mode, each.isfile() and
                               files.extractfile(each).read()) for each in files))


def check_all_cuts(machine, file_system, mode, patch_set, steps, unsynced=None):
    """Returns the number of cuts and of distinct recovered states. With `unsynced`, checks only the
    cuts after the last step, since earlier ones fail in unpredictable ways."""
    with Device(mode) as device:
        tested_app = AppUnderTest(device, patch_set)
        ScenarioRunner(machine, tested_app, unsynced).run_steps(steps, file_system)
        seen = set()
        count = 0
        for name, done in machine.generate_cuts():
            count += 1
            state = hash_archive(machine.transfer_disk), done
            if state in seen or (unsynced and done < len(steps)):
                continue
            seen.add(state)
            device.stderr.write_text(f"cut {name}, with {done} steps done\n")
            run("sh", "-c", 'rm -r "$2" && mkdir "$2" && tar -x --numeric-owner -f "$1" -C "$2"',
                "-", machine.transfer_disk, device.root / "data")
            check_recovery(tested_app, steps, done)
        assert done == len(steps)
        return count, len(seen)


@pytest.mark.parametrize("file_system, mode, loader", [
    *itertools.product(FILE_SYSTEMS, MODES, ["patchd"]),
    ("ext4", "handoff", "tinker"),
    ("f2fs", "direct", "tinker"),
])
def test_recovery_from_every_power_cut(machine, file_system, mode, patch_sets, loader):
    cuts, states = check_all_cuts(machine, file_system, mode, patch_sets[loader], SCENARIOS[loader])
    print(f"{cuts} cuts, {states} states")
    assert cuts >= MIN_CUTS


@pytest.mark.parametrize("mode, unsynced, loss", [
    ("direct", "daemon", "a staged patch"),
    ("handoff", "daemon", "a bundle"),
    ("handoff", "app", "a staged patch"),
])
@pytest.mark.parametrize("file_system", FILE_SYSTEMS)
def test_data_is_lost_without_syncs(machine, file_system, mode, patch_sets, unsynced, loss):
    with pytest.raises(AssertionError, match=f"{loss} was lost"):
        check_all_cuts(machine, file_system, mode, patch_sets["patchd"], INITIAL_STEPS, unsynced)
