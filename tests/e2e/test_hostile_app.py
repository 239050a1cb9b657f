"""A hostile app under its own uid.

Nothing outside its data directory may change, and the daemon must keep serving other apps.
"""
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from checks import snapshot_tree

from support import wire
from support.device import SYSTEM, make_directory, run, wait_until
from support.sample import OLD

NEIGHBOUR = OLD.copy_with(package="com.example.neighbour")


@pytest.fixture(scope="module")
def neighbours_fix(publisher):
    return publisher.pack(NEIGHBOUR, NEIGHBOUR.copy_with(answer=1), 1)


@pytest.fixture
def hostile(direct, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.wait_until_idle()
    return app


@contextmanager
def run_as_app(device, app, code):
    """Runs Python `code` as the app in its data directory. `code` prints a line once started."""
    # The interpreter starts as root, since it may be installed where the app's uid cannot read.
    uid = app.get_uid()
    prologue = ("import contextlib, fcntl, glob, os, signal\n"
                f"os.setgroups([]); os.setgid({uid}); os.setuid({uid})\n")
    with subprocess.Popen([sys.executable, "-I", "-c", prologue + code],
                          cwd=device.get_data_dir(app),
                          stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
            assert process.poll() is None
        finally:
            process.kill()


def assert_neighbour_is_served(device, bundle):
    neighbour = device.install(NEIGHBOUR)
    device.push(bundle)
    assert device.run_app(neighbour) == 1


SWAP_FOR_LINKS = """
print(flush=True)
while True:
    for path in glob.glob("tinker/patch*/dex") + glob.glob("tinker/patch*") + ["tinker"]:
        with contextlib.suppress(OSError):
            os.rename(path, "aside")
            try:
                os.symlink({outside!r}, path)
                os.sched_yield()
                os.unlink(path)
            finally:
                os.rename("aside", path)
"""


def test_symlinks_swapped_in_during_staging_are_not_followed(direct, hostile, fix, revoke,
                                                             neighbours_fix):
    # Owned by the app, so that only the refusal to follow symlinks protects it.
    outside = make_directory(direct.root / "outside", 0o700, hostile.get_uid())
    (outside / "keep").write_text("precious")
    with run_as_app(direct, hostile, SWAP_FOR_LINKS.format(outside=str(outside))):
        for number in range(2, 8):
            direct.push(fix(number), check=False)
            direct.push(revoke(number - 1), check=False)
        assert_neighbour_is_served(direct, neighbours_fix)
    assert snapshot_tree(outside) == {"keep": b"precious"}


@pytest.mark.parametrize("name", ["patchd.record", "patchd.record.new", "patchd.health",
                                  "patchd.incoming"])
@pytest.mark.parametrize("plant", ["mkfifo", "ln -s ../victim", "ln ../victim"])
def test_special_files_at_staging_paths_are_harmless(direct, hostile, fix, name, plant):
    direct.stop()
    tinker = direct.get_data_dir(hostile) / "tinker"
    run("sh", "-ec", f"echo precious >../victim; rm -f {name}; {plant} {name}",
        cwd=tinker, uid=hostile.get_uid())
    direct.start().push(fix(2))
    assert direct.run_app(hostile) == 2
    assert (tinker.parent / "victim").read_text() == "precious\n"


HOLD_THE_LOCK = """
fcntl.flock(os.open("tinker", os.O_RDONLY), fcntl.LOCK_EX)
print(flush=True)
signal.pause()
"""


def test_a_lock_that_is_never_released_delays_only_its_holder(direct, hostile, fix, revoke,
                                                              neighbours_fix):
    with run_as_app(direct, hostile, HOLD_THE_LOCK):
        assert "locked" in direct.push(fix(2), check=False).stderr
        assert_neighbour_is_served(direct, neighbours_fix)
        direct.push(revoke(1), check=False)
        wait_until(
            lambda: "could not be withdrawn" in direct.get_row(1, package=OLD.package)["reason"])
        assert direct.run_app(hostile, timeout_ms=300) == 0
    direct.wait_for_state(2, "staged", package=OLD.package)


def find_worker(device, app):
    children = Path(f"/proc/{device.daemon.pid}/task/{device.daemon.pid}/children")
    for pid in children.read_text().split():
        try:
            if f"Uid:\t{app.get_uid()}\t" in Path(f"/proc/{pid}/status").read_text():
                return int(pid)
        except OSError:
            continue
    return None


def test_an_app_cannot_inspect_the_worker_or_block_others_by_stopping_it(direct, hostile, fix,
                                                                 neighbours_fix):
    with wire.Client(direct.socket) as operator:
        with run_as_app(direct, hostile, HOLD_THE_LOCK):
            bundle = fix(2).read_bytes()
            operator.send_data(bundle[operator.offer(bundle).proceed.offset:])
            worker = wait_until(lambda: find_worker(direct, hostile))
            with wire.switch_euid(hostile.get_uid()):
                os.kill(worker, signal.SIGSTOP)
        assert "CapEff:\t0000000000000000" in Path(f"/proc/{worker}/status").read_text()
        for probe_command in (["cat", f"/proc/{worker}/maps"], ["ls", f"/proc/{worker}/fd"],
                              ["strace", "-p", worker]):
            assert run(*probe_command, uid=hostile.get_uid(), check=False).returncode != 0
        assert not any("patchd.db" in os.readlink(each)
                       for each in Path(f"/proc/{worker}/fd").iterdir())
        assert_neighbour_is_served(direct, neighbours_fix)
        assert "did not finish" in operator.receive().pushed.patches[0].reason
    direct.wait_for_state(2, "staged", package=OLD.package)


def test_a_symlinked_or_foreign_data_directory_is_refused(direct, fix):
    app, neighbour = direct.install(OLD), direct.install(NEIGHBOUR)
    direct.get_data_dir(app).rmdir()
    direct.get_data_dir(app).symlink_to(direct.get_data_dir(neighbour))
    assert "link" in direct.push(fix(1), check=False).stderr
    direct.get_data_dir(app).unlink()
    make_directory(direct.get_data_dir(app), 0o777, neighbour.get_uid())
    assert "does not belong" in direct.push(fix(1), check=False).stderr
    assert snapshot_tree(direct.get_data_dir(neighbour)) == snapshot_tree(
        direct.get_data_dir(app)) == {}


def test_false_reports_activate_no_patch(device, app, fix, revoke):
    device.push(fix(1))
    device.push(revoke(1))
    device.push(fix(2, "--rollout", "0"))
    claim = {"package": app.package,
             "record": {"patches": [{"number": number, "directory": "patch-00000000"}
                                    for number in (1, 2, 3)]},
             "health": {"patches": [{"number": n, "confirmed": True} for n in range(5000)]}}
    with wire.Client(device.socket, uid=app.get_uid()) as client:
        stamps = client.call(start={"report": {"package": app.package}}).assignment.record.apks
        claim["record"]["apks"] = list(stamps)
        for _ in range(2):
            reply = client.call(start={"report": claim, "timeout_ms": 10000})
            assert reply.HasField("assignment") and not reply.assignment.record.patches
    assert (device.get_state(1), device.get_state(2)) == ("revoked", "stored")


def test_a_system_uid_app_has_no_operator_rights(device, fix, neighbours_fix):
    device.install(NEIGHBOUR)
    device.install(OLD, app_id=SYSTEM)
    device.push(fix(1), uid=SYSTEM)
    assert device.push(neighbours_fix, uid=SYSTEM, check=False).returncode == 1
    assert device.run_ctl("disable", OLD.package, uid=SYSTEM, check=False).returncode == 1


def test_unexpected_descriptors_are_closed(direct, hostile):
    frame = wire.encode_frame(hello={"version": 1})
    with wire.Client(direct.socket, uid=hostile.get_uid()) as client, open("/dev/zero") as stray:
        for _ in range(50):
            socket.send_fds(client.socket, [frame], [stray.fileno()] * 20)
            assert client.receive().HasField("welcome")
        held = [each.resolve() for each in Path(f"/proc/{direct.daemon.pid}/fd").iterdir()]
        assert Path("/dev/zero") not in held


def test_a_peer_that_never_reads_blocks_no_other(direct, hostile, neighbours_fix):
    with wire.Client(direct.socket, uid=hostile.get_uid()) as client:
        client.socket.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(1000000):
                client.send(status={})
        assert_neighbour_is_served(direct, neighbours_fix)


DEEP_TREE = """
os.chdir(next(f"tinker/{name}" for name in os.listdir("tinker") if name.startswith("patch-")))
for level in range(3000):
    open("file", "w").close()
    os.symlink("..", "link")
    os.mkdir("deeper")
    os.chdir("deeper")
print(flush=True)
signal.pause()
"""


def test_a_tree_deeper_than_path_max_is_removed(direct, hostile, fix, revoke, neighbours_fix):
    def is_removed():
        """Each pass over the directory has a time limit for deletions, so several are needed."""
        direct.push(fix(2))
        return len([path for path in tinker.iterdir() if path.is_dir()
                    and path.name != "patchd.starts"]) == 1

    tinker = direct.get_data_dir(hostile) / "tinker"
    with run_as_app(direct, hostile, DEEP_TREE):
        direct.push(revoke(1))
        assert_neighbour_is_served(direct, neighbours_fix)
    wait_until(is_removed)
    assert direct.run_app(hostile) == 2


def test_a_flood_of_reports_does_not_fill_the_store(handoff, fix):
    app = handoff.install(OLD)
    handoff.push(fix(1))
    with wire.Client(handoff.socket, uid=app.get_uid()) as client:
        for serial in range(300):
            files = [{"path": f"dex/{serial}-{index}{'x' * 100}"} for index in range(500)]
            report = {"package": app.package,
                      "staging_error": {"message": f"failure {serial}" * 1000},
                      "record": {"patches": [{"number": 1, "directory": "patch-00000000",
                                              "files": files}]}}
            assert client.call(report=report).HasField("done")
    assert 1 < handoff.get_log().count("failed") <= 100
    handoff.stop()
    assert (handoff.store / "patchd.db").stat().st_size < 1 << 20
    # The write-ahead log reserves 5 MiB, so that a revoke succeeds on a full disk.
    assert (handoff.store / "patchd.db-wal").stat().st_size < 6 << 20


UNSAFE_TEXT = '\x1b]0;title\x07\r\npatchd: forged "\\%s%n\u009b\u202e'


def assert_only_text(device, count):
    """Asserts that the daemon's stderr, its replies and patchctl's output are sanitized."""
    with wire.Client(device.socket) as client:
        messages = [entry.message for entry in client.call(log={}).log.entries]
        reasons = [row.reason for row in client.call(status={}).status.patches]
    assert sum('forged "\\%s%n' in message for message in messages) == count
    assert "".join(messages + reasons).isprintable()
    assert [entry["message"] for entry in
            json.loads(device.run_ctl("log", "--json").stdout)["entries"]] == messages
    assert [row["reason"] for row in device.get_status()] == reasons
    for line in device.stderr.read_bytes().decode().split("\n"):
        assert line.isprintable() and not line.startswith("patchd: forged")


def test_text_from_an_app_is_sanitized(handoff, fix):
    app = handoff.install(OLD)
    handoff.push(fix(1))
    patch_health = {"number": 1, "crashes": 1, "blocked": True, "failure": UNSAFE_TEXT}
    with wire.Client(handoff.socket, uid=app.get_uid()) as client:
        assert client.call(report={"package": UNSAFE_TEXT}).error.message.isprintable()
        assert client.call(status={"package": UNSAFE_TEXT}).error.message.isprintable()
        client.call(report={"package": app.package, "staging_error": {"message": UNSAFE_TEXT},
                            "health": {"patches": [patch_health], "instant_error": UNSAFE_TEXT}})
    assert_only_text(handoff, 4)


def test_text_from_a_signed_bundle_is_sanitized(direct, fix, publisher):
    direct.install(OLD)
    with_feature, with_package, with_path, with_split, for_split = manifests = [
        wire.split_bundle(fix(1).read_bytes())[0] for _ in range(5)]
    with_feature.features.append(UNSAFE_TEXT)
    with_package.patch.package = with_path.patch.outputs[0].path = UNSAFE_TEXT
    with_split.patch.outputs[0].split = UNSAFE_TEXT
    for_split.patch.apks.add(split=UNSAFE_TEXT)
    for manifest in manifests:
        with wire.Client(direct.socket) as client:
            error = client.offer(wire.build_bundle(manifest, b"", publisher.key)).error
        assert error.code and error.message.isprintable()
    assert_only_text(direct, 5)
