"""The store: durability, the quota, schema versions and corruption."""
import random
import re
import select
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest
from checks import assert_refused, snapshot_tree

from support import wire
from support.device import MODES, Device, run, wait_until
from support.sample import OLD


def run_query(device, sql):
    with closing(sqlite3.connect(device.store / "patchd.db")) as database, database:
        return database.execute(sql).fetchall()


def test_patches_are_stored_by_build_and_survive_a_kill(device, app, fix):
    device.push(fix(1))
    device.stop(signal.SIGKILL)
    device.start()
    assert device.run_app(app) == 1
    device.stop()
    assert run_query(device, "SELECT package, version_code, number FROM patches") == [
        (OLD.package, OLD.version_code, 1)]


@contextmanager
def trace_syncs(device, *options):
    """Yields a function that lists the daemon's syncs so far, as (thread, file name)."""
    device.run_ctl("disable", "android")  # waits for the maintenance that follows startup
    trace = device.root / "trace"
    command = ["strace", "-fy", "--detach-on=execve", "--trace=fsync,fdatasync", *options,
               "-o", trace, "-p", str(device.daemon.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as strace:
        try:
            assert b"attached" in strace.stderr.readline()
            yield lambda: [(int(thread), name) for thread, name in
                           re.findall(r"(\d+) +f\w+\(\d+<.*/(.*?)>", trace.read_text())]
        finally:
            # A detach would deadlock: strace waits for the daemon, which waits for a stopped
            # worker's exec.
            strace.kill()


def test_each_change_costs_one_sync_off_the_event_loop(device, app, fix, revoke):
    device.push(revoke(9))
    with trace_syncs(device) as syncs:
        device.push(fix(1))
        device.run_app(app)
        device.push(revoke(1))
        device.run_ctl("disable", app.package)
    assert [name for _, name in syncs()] == ["patchd.db-wal", "orders", "orders"]
    assert device.daemon.pid not in dict(syncs())


@pytest.mark.parametrize("kind", ["patch", "command"])
def test_only_the_pusher_waits_for_a_slow_sync(handoff, fix, revoke, kind):
    app = handoff.install(OLD)
    handoff.push(fix(1))
    file = (fix(2) if kind == "patch" else revoke(2)).read_bytes()
    with wire.Client(handoff.socket) as pusher:
        with trace_syncs(handoff, "--inject=fdatasync:delay_enter=1000s") as syncs:
            pusher.send(push={"head": file[:wire.get_head_size(file)], "size": len(file)})
            if kind == "patch":
                pusher.send_data(file[pusher.receive().proceed.offset:])
            wait_until(syncs)
            assert handoff.run_app(app) == (2 if kind == "patch" else 1)
            assert "confirmed" in handoff.get_log()
            assert not select.select([pusher.socket], [], [], 0)[0]
        assert pusher.receive().WhichOneof("body") == ("pushed" if kind == "patch" else "proceed")


def test_after_a_failed_sync_the_log_is_written_again(direct, fix):
    direct.install(OLD)
    with trace_syncs(direct, "--inject=fdatasync:error=EIO:when=1") as syncs:
        assert "cannot sync" in direct.push(fix(1), check=False).stderr
        direct.push(fix(1))
    assert "patchd.db" in [name for _, name in syncs()]


def pad_bundle(bundle, mib, publisher):
    """Returns `bundle` with a padded payload, which can be stored but not rebuilt."""
    return wire.build_bundle(wire.split_bundle(bundle.read_bytes())[0], bytes(mib << 20),
                             publisher.key)


def push_with_hold(device, bundle):
    (device.root / "held").write_bytes(bundle)
    return device.push(device.root / "held", "--hold", check=False)


def get_database_size(device):
    return sum(file.stat().st_size for file in device.store.glob("patchd.db*"))


def test_a_revoked_payload_frees_its_space(direct, fix, publisher, revoke):
    assert push_with_hold(direct, pad_bundle(fix(1), 12, publisher)).returncode == 0
    assert get_database_size(direct) > 12 << 20
    direct.push(revoke(1))
    wait_until(lambda: get_database_size(direct) < 6 << 20)


def test_an_upload_needs_little_extra_space_and_frees_it(fix, publisher):
    with Device() as device:
        device.trust(publisher)
        run("mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", device.store)
        try:
            device.start()
            assert ("No space left"
                    in push_with_hold(device, pad_bundle(fix(1), 60, publisher)).stderr)
            wait_until(lambda: get_database_size(device) < 6 << 20)
            assert push_with_hold(device, pad_bundle(fix(1), 28, publisher)).returncode == 0
        finally:
            run("umount", "--lazy", device.store)


def test_the_daemon_starts_and_accepts_a_revoke_on_a_full_disk(fix, revoke, publisher):
    with Device() as device:
        device.trust(publisher)
        app = device.install(OLD)
        run("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", device.store)
        try:
            device.start().push(fix(1))
            device.push(revoke(2))
            device.stop()
            run("dd", "if=/dev/zero", f"of={device.store}/filler", "bs=4096", check=False)
            device.start()
            assert device.run_app(app) == 1
            device.push(revoke(1))
            assert device.run_app(app) == 0
        finally:
            run("umount", "--lazy", device.store)


def test_a_refused_upload_does_not_truncate_a_concurrent_one(direct, large_fix):
    app, bundle = direct.install(OLD), large_fix.read_bytes()
    middle = wire.get_head_size(bundle) + 2 * wire.CHUNK
    with wire.Client(direct.socket) as good, wire.Client(direct.socket) as bad:
        start = good.offer(bundle).proceed.offset
        bad.offer(bundle)
        good.send_data(bundle[start:middle])
        wait_until(lambda: run_query(direct, "SELECT count(*) FROM chunks") == [(2,)])
        bad.send_data(bundle[start:middle] + bytes(wire.CHUNK))
        assert "chunk 3" in bad.receive().error.message
        wait_until(lambda: not run_query(direct, "SELECT position FROM chunks"))
        good.send_data(bundle[middle:])
        assert "push again" in good.receive().error.message
    direct.push(large_fix)
    assert direct.run_app(app) == 1


def test_bytes_past_the_signed_end_are_refused(direct, fix):
    direct.install(OLD)
    bundle = fix(1).read_bytes()
    with wire.Client(direct.socket) as client:
        rest = bundle[client.offer(bundle).proceed.offset:]
        assert "more bytes" in client.call(data=rest + b"!").error.message
    assert direct.get_status() == []


def test_only_the_used_numbers_of_old_patches_remain(direct, fix, revoke):
    direct.install(OLD)
    for number in range(1, 19):
        direct.push(fix(number))
        direct.push(revoke(number))
    assert [row["number"] for row in direct.get_status()] == list(range(18, 2, -1))
    assert_refused(direct, fix(1), "revoked for good")
    assert run_query(direct, "SELECT number FROM patches WHERE manifest IS NULL") == [(1,), (2,)]


def test_apps_cannot_access_the_store(device, app, fix):
    device.push(fix(1))
    assert run("ls", device.store, uid=app.get_uid(), check=False).returncode != 0
    assert (device.store / "patchd.db").stat().st_mode & 0o077 == 0


def test_a_store_from_a_newer_release_is_refused_untouched(direct, fix):
    direct.install(OLD)
    direct.push(fix(1))
    direct.stop()
    run_query(direct, "PRAGMA user_version = 999")
    before = snapshot_tree(direct.store)
    result = run(*direct.get_command(), check=False)
    assert result.returncode == 1 and "newer release" in result.stderr
    assert snapshot_tree(direct.store) == before


def corrupt_file(path):
    path.write_bytes(random.Random(1).randbytes(path.stat().st_size))


def corrupt_patch_table(path):
    with closing(sqlite3.connect(path)) as database:
        [[page]] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'patches'")
        [[size]] = database.execute("PRAGMA page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.mark.parametrize("corrupt", [corrupt_file, corrupt_patch_table])
def test_a_corrupt_database_is_quarantined_and_revocations_persist(device, app, fix, revoke,
                                                                   corrupt):
    device.push(fix(2))
    device.run_app(app)
    device.push(revoke(2))
    device.stop()
    corrupt(device.store / "patchd.db")
    device.start()
    wait_until((device.store / "damaged.db").exists)
    assert "set aside" in device.get_log()
    assert "set aside" in device.run_ctl("doctor", check=False).stdout
    assert device.run_app(app) == 0
    assert_refused(device, fix(2), "revoked")
    device.push(fix(1))
    assert device.run_app(app) == 1


@pytest.mark.parametrize("change", [
    "patches SET manifest = x'ff'", "patches SET manifest = NULL", "patches SET manifest = x''",
    "patches SET key = x'00'", "packages SET install = x'0801'", "users SET state = x'ff'"])
def test_an_invalid_row_counts_as_corruption(direct, fix, change):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.stop()
    run_query(direct, f"UPDATE {change}")
    direct.start()
    wait_until((direct.store / "damaged.db").exists)
    direct.push(fix(1))
    assert direct.run_app(app) == 1


def test_a_torn_signed_command_does_not_hide_later_ones(direct, fix, revoke):
    direct.install(OLD)
    direct.push(revoke(1))
    direct.stop()
    journal = direct.store / "orders"
    journal.write_bytes(journal.read_bytes() + revoke(3).read_bytes()[:100])
    direct.start().push(revoke(2))
    direct.stop()
    (direct.store / "patchd.db").unlink()
    assert [(row["number"], row["state"]) for row in direct.start().get_status()] == [
        (2, "revoked"), (1, "revoked")]


@pytest.mark.parametrize("change", [
    "chunks SET data = zeroblob(length(data))", "chunks SET data = substr(data, 2)",
    "patches SET head = zeroblob(length(head))",
    "patches SET head = CAST(substr(head, 1, length(head) - 1) || '?' AS BLOB)"])
def test_a_corrupt_stored_bundle_is_reported_and_repaired_by_a_push(direct, fix, change):
    direct.push(fix(1), "--hold")
    direct.stop()
    run_query(direct, f"UPDATE {change}")
    app = direct.install(OLD)
    direct.start().wait_for_state(1, "failed")
    assert "push it again" in direct.get_row(1)["reason"]
    direct.push(fix(1))
    assert direct.run_app(app) == 1


@pytest.mark.parametrize("mode", MODES)
def test_the_quota_drops_old_patches_but_not_the_last_good_one(mode, publisher, revoke):
    def pack_large_patch(number, size=300000):
        noise = random.Random(number).randbytes(size)
        return publisher.pack(OLD, OLD.copy_with(entries={"assets/noise": noise}), number)

    with Device(mode, options=["--quota", "2"]) as device:
        device.trust(publisher)
        app = device.install(OLD)
        device.start()
        device.push(pack_large_patch(1))
        device.run_app(app)
        for number in range(2, 11):
            device.push(pack_large_patch(number))
        assert "make room" in device.get_row(2)["reason"]
        assert "make room" not in device.get_row(1)["reason"] + device.get_row(9)["reason"]
        assert_refused(device, pack_large_patch(2, 10), "already another bundle")
        assert_refused(device, pack_large_patch(11, 2200000), "quota")
        device.push(revoke(10))
        assert device.run_app(app) == 9
        device.stop()
        assert (device.store / "patchd.db").stat().st_size < 2.5 * 2**20
