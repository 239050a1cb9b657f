"""The database, `orders` and `device_secret` repair each other, and a loss is reported."""
import itertools
import json
import os
import random
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import wire
from support.device import FAILED, SYSTEM, Publisher, run, wait_until
from support.sample import OLD

STORE_FILES = ("patchd.db", "orders", "device_secret")
DISABLED_PACKAGE = "com.example.disabled"
ROM_DIRECTORY = Path(__file__).parents[2] / "daemon/android/rom"


def delete_file(path):
    path.unlink()


def empty_file(path):
    path.write_bytes(b"")


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def zero_file(path):
    path.write_bytes(bytes(path.stat().st_size))


def corrupt_file(path):
    path.write_bytes(random.Random(0).randbytes(path.stat().st_size))


def inject_fault(device, fault, name):
    """Applies `fault` to the file, and for the database also to its write-ahead log."""
    for path in list(device.store.glob(f"{name}*")):
        fault(path)


def restart_after_fault(device, fault, *names):
    device.stop()
    for name in names:
        inject_fault(device, fault, name)
    device.start()


def get_doctor_output(device):
    result = device.run_ctl("doctor", check=False)
    assert result.returncode == 1
    return result.stdout


def block_patch(device, app):
    for _ in range(3):
        process = device.launch(app)
        process.report(FAILED, "boom")
        process.kill()


def count_loss_events(device):
    entries = json.loads(device.run_ctl("log", "--json").stdout)["entries"]
    return sum(entry["event"] == "damaged" for entry in entries)


@pytest.fixture(scope="module")
def retired_publisher(tmp_path_factory):
    return Publisher(tmp_path_factory.mktemp("retired"))


@pytest.fixture
def assert_restrictions(device, app, fix, revoke, publisher, retired_publisher):
    """Sets up one restriction of each kind, and returns a function that asserts all of them."""
    device.trust(publisher, retired_publisher)
    device.push(fix(1))
    block_patch(device, app)
    assert device.run_app(app) == 0
    device.wait_until_idle()
    shutil.rmtree(device.get_data_dir(app) / "tinker")
    device.push(revoke(2))
    device.push(publisher.sign_command("rollout", "--package", app.package, "--number", 3,
                                       "--percent", 0))
    device.push(retired_publisher.sign_command("retire"))
    for command in ("disable", "enable"):
        device.run_ctl(command, app.package)
    device.run_ctl("disable", DISABLED_PACKAGE, "--hold")
    secret = (device.store / "device_secret").read_bytes()
    retired_bundle = retired_publisher.pack(OLD, OLD.copy_with(answer=4), 4)

    def assert_all():
        assert "is blocked" in device.push(fix(1), check=False).stderr
        assert "revoked for good" in device.push(fix(2), check=False).stderr
        assert "rollout is at 0%" in device.push(fix(3)).stdout
        assert "retired" in device.push(retired_bundle, check=False).stderr
        assert device.run_app(app) == 0
        # Without --hold, this is accepted only for a package that is disabled.
        device.run_ctl("unblock", DISABLED_PACKAGE)
        assert (device.store / "device_secret").read_bytes() == secret
    return assert_all


@pytest.mark.parametrize("fault", [delete_file, empty_file, truncate_file, zero_file])
def test_restrictions_survive_every_order_of_losses(device, assert_restrictions, fault):
    database, journal, secret = STORE_FILES
    # Every ordered pair of files is adjacent once.
    for name in (journal, database, secret, journal, secret, database, journal, database, database):
        restart_after_fault(device, fault, name)
        wait_until(lambda: count_loss_events(device))
        assert (name if name != database else "database") in get_doctor_output(device)
    assert_restrictions()


def test_restrictions_survive_random_bytes_and_simultaneous_losses(device, assert_restrictions):
    for name in ("orders", "patchd.db"):
        restart_after_fault(device, corrupt_file, name)
        restart_after_fault(device, delete_file, name, "device_secret")
    assert_restrictions()


def test_one_flipped_bit_in_the_journal_is_repaired(direct, revoke):
    direct.push(revoke(1))
    direct.run_ctl("disable", DISABLED_PACKAGE, "--hold")
    journal = direct.store / "orders"
    for count, offset in enumerate((20, 100, -1, -30), 1):
        direct.stop()
        contents = bytearray(journal.read_bytes())
        contents[offset] ^= 1
        journal.write_bytes(contents)
        direct.start()
        assert count_loss_events(direct) == count
    restart_after_fault(direct, delete_file, "patchd.db")
    assert direct.get_state(1) == "revoked"
    direct.run_ctl("unblock", DISABLED_PACKAGE)


def test_an_intact_store_reports_no_loss(device, assert_restrictions):
    for stop_signal in (signal.SIGKILL, signal.SIGTERM):
        device.restart(stop_signal)
    assert_restrictions()
    assert count_loss_events(device) == 0
    device.run_ctl("doctor")


@pytest.mark.parametrize("name", ["patchd.db", "orders"])
@pytest.mark.parametrize("commands", [("disable", "enable"), ("enable", "disable")])
def test_the_newer_copy_wins_over_an_outdated_one(direct, fix, tmp_path, name, commands):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.run_ctl(commands[0], app.package)
    direct.stop()
    shutil.copytree(direct.store, tmp_path / "outdated")
    direct.start().run_ctl(commands[1], app.package)
    restart_after_fault(direct, lambda path: shutil.copy(tmp_path / "outdated" / path.name, path),
                        name)
    assert direct.run_app(app) == (1 if commands[1] == "enable" else 0)


def test_files_that_are_deleted_while_the_daemon_runs_are_restored(direct, fix, revoke):
    direct.install(OLD)
    direct.push(revoke(1))
    inject_fault(direct, delete_file, "orders")
    direct.push(revoke(2))
    assert "orders was lost" in direct.get_log()
    inject_fault(direct, delete_file, "patchd.db")
    assert "was removed" in direct.push(fix(3), check=False).stderr
    wait_until((direct.store / "damaged.db").exists)
    direct.push(fix(3))
    assert (direct.get_state(1), direct.get_state(2)) == ("revoked", "revoked")


def test_losing_both_copies_and_replacing_the_secret_are_reported(direct, revoke):
    direct.push(revoke(1))
    restart_after_fault(direct, empty_file, "patchd.db", "orders")
    assert "repeat each revoke" in get_doctor_output(direct)
    restart_after_fault(direct, corrupt_file, "device_secret")
    assert "rollout buckets have changed" in get_doctor_output(direct)


@pytest.mark.parametrize("names", [("patchd.db",), STORE_FILES])
def test_files_of_a_patch_that_is_no_longer_stored_are_removed(device, app, fix, names):
    device.push(fix(1))
    device.run_app(app)
    restart_after_fault(device, delete_file, *names)
    if device.mode == "handoff":
        assert device.run_app(app) == 0
    wait_until(lambda: not device.list_patch_dirs(app)
               and not any((device.store / "cache").iterdir()))
    device.stop()
    assert device.run_app(app) == 0


@pytest.mark.parametrize("command", ["disable", "retire"])
def test_a_withdrawal_after_a_database_loss_holds_without_the_daemon(direct, fix, publisher,
                                                                    command):
    app = direct.install(OLD)
    direct.push(fix(1))
    restart_after_fault(direct, corrupt_file, "patchd.db")
    direct.run_ctl(command, *([app.package] if command == "disable"
                              else ["--key", publisher.key, "--hold"]))
    direct.stop(signal.SIGKILL)
    assert direct.run_app(app) == 0 and not direct.list_patch_dirs(app)


def test_a_locked_user_loses_a_patch_that_is_no_longer_stored_on_unlock(direct, fix):
    app = direct.install(OLD)
    direct.add_user(10)
    direct.push(fix(1))
    direct.stop()
    data_directory = direct.get_data_dir(app, 10)
    locked_directory = data_directory.rename(data_directory.with_name("qL3cX9ciphertext"))
    restart_after_fault(direct, delete_file, "patchd.db")
    direct.run_ctl("unblock", app.package)
    locked_directory.rename(data_directory)
    wait_until(lambda: not direct.list_patch_dirs(app, 10))


def test_the_journal_is_compacted(direct, revoke):
    package = "com.example." + "x" * 240
    direct.push(revoke(1))
    with wire.Client(direct.socket) as client:
        for action in itertools.islice(itertools.cycle(("ACTION_DISABLE", "ACTION_ENABLE")), 1101):
            reply = client.call(control={"package": package, "action": action, "hold": True})
            assert reply.HasField("status")
    assert (direct.store / "orders").stat().st_size < 100_000 and count_loss_events(direct) == 0
    restart_after_fault(direct, delete_file, "patchd.db")
    assert direct.get_state(1) == "revoked"
    direct.run_ctl("unblock", package)


def convert_to_schema_1(device, signed_commands):
    """Removes from a stopped daemon's store everything that schema 2 added."""
    (device.store / "orders").write_bytes(signed_commands)
    with closing(sqlite3.connect(device.store / "patchd.db")) as database:
        database.executescript(f"""
            DROP TABLE signers; DROP TABLE journal_queue; DROP TABLE journal;
            CREATE TABLE journal (applied INTEGER NOT NULL);
            INSERT INTO journal VALUES ({len(signed_commands)});
            ALTER TABLE events DROP COLUMN is_from_operator;
            PRAGMA user_version = 1;""")


def test_a_schema_1_store_is_migrated_and_gains_its_second_copy(direct, fix, revoke):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.run_ctl("disable", DISABLED_PACKAGE, "--hold")
    journal = direct.store / "orders"
    offset = journal.stat().st_size
    direct.push(revoke(2))
    rows = direct.get_status()
    direct.stop()
    signed_commands = journal.read_bytes()[offset:]
    convert_to_schema_1(direct, signed_commands)
    assert direct.start().get_status() == rows and direct.run_app(app) == 1
    assert count_loss_events(direct) == 0 and journal.read_bytes().startswith(signed_commands)
    restart_after_fault(direct, delete_file, "patchd.db")
    assert "revoked" in direct.push(fix(2), check=False).stderr
    direct.run_ctl("unblock", DISABLED_PACKAGE)


def run_init_commands(device, script_name):
    """Sets the owners as the mkdir and chown commands of an init script do."""
    uids = {"root": 0, "system": SYSTEM}
    for words in map(str.split, (ROM_DIRECTORY / script_name).read_text().splitlines()):
        if words[:1] == ["mkdir"]:
            os.chown(device.root / words[1][1:], uids[words[3]], uids[words[4]])
        elif words[:1] == ["chown"] and (device.root / words[3][1:]).exists():
            os.chown(device.root / words[3][1:], uids[words[1]], uids[words[2]])


@pytest.mark.parametrize("has_cached_files", [False, True])
def test_the_store_survives_a_switch_of_modes(direct, fix, revoke, has_cached_files):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.push(revoke(2))
    direct.stop()
    if has_cached_files:
        (direct.store / "cache" / app.package / "3/files").mkdir(parents=True)
    direct.mode = "handoff"
    os.chown(direct.store, SYSTEM, SYSTEM)
    result = run(*direct.get_command(), uid=SYSTEM, check=False)
    assert result.returncode == 1 and "belongs to uid 0" in result.stderr

    run_init_commands(direct, "patchd.rc")
    assert direct.start().run_app(app) == 1 and direct.get_state(2) == "revoked"
    direct.push(fix(3))
    assert direct.run_app(app) == 3
    direct.stop()
    direct.mode = "direct"
    run_init_commands(direct, "patchd_direct.rc")
    direct.start().push(fix(4))
    assert direct.run_app(app) == 4 and count_loss_events(direct) == 0
