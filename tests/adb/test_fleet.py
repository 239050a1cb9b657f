"""--all and --devices."""
import json
import signal

import pytest

from adb.server import UnauthorizedDevice
from support.sample import OLD


def parse_rows(text):
    return {line.split()[0]: line for line in text.splitlines()}


def test_every_device_gets_the_patch_and_the_signed_command(adb_server, fix, publisher):
    adb_devices = [adb_server.add_device(OLD, mode=mode)
                   for mode in ("direct", "handoff", "direct")]
    output = parse_rows(adb_server.run_ctl("push", fix, "--all").stdout)
    assert sorted(output) == sorted(adb_device.serial for adb_device in adb_devices)
    assert "is ready" in output[adb_devices[1].serial]
    assert "is staged" in output[adb_devices[2].serial]
    document = json.loads(adb_server.run_ctl("revoke", "--key", publisher.key, "--package",
                                             OLD.package, "--number", 1, "--all", "--json").stdout)
    assert [(row["device"], row["state"]) for row in document["patches"]] == [
        (adb_device.serial, "revoked") for adb_device in adb_devices]
    assert [adb_device.device.get_state(1) for adb_device in adb_devices] == ["revoked"] * 3


def test_one_device_that_knows_the_patch_or_the_package_is_enough(adb_server, fix, publisher):
    patched, empty = adb_server.add_device(OLD), adb_server.add_device(OLD)
    empty.device.uninstall(empty.device.installed[OLD.package])
    patched.device.push(fix)
    assert adb_server.run_ctl("disable", "com.example.smaple", "--all", check=False).returncode == 1
    adb_server.run_ctl("disable", OLD.package, "--all")
    assert "disabled" in empty.device.get_log(OLD.package)
    assert "smaple" not in empty.device.get_log()

    revoke = ["revoke", "--key", publisher.key, "--package", OLD.package, "--all", "--number"]
    result = adb_server.run_ctl(*revoke, 11, "--json", check=False)
    assert result.returncode == 1 and empty.device.get_status() == []
    assert [row["ok"] for row in json.loads(result.stdout)["devices"]] == [False, False]
    adb_server.run_ctl(*revoke, 1)
    assert (patched.device.get_state(1), empty.device.get_state(1)) == ("revoked", "revoked")


def test_each_failed_device_has_its_own_row(adb_server, fix):
    good, daemonless, offline = (adb_server.add_device(OLD) for _ in range(3))
    other_build = adb_server.add_device(OLD.copy_with(version_code=2))
    locked = adb_server.connect(UnauthorizedDevice(), "unauthorized")
    daemonless.device.stop()
    offline.close()
    adb_server.wait_for_state(offline, "offline")
    expected_errors = {daemonless.serial: "no daemon", offline.serial: "offline",
                       locked.serial: "unauthorized"}

    pushed = adb_server.run_ctl("push", fix, "--all", check=False)
    assert pushed.returncode == 1 and "4 of 5 devices failed" in pushed.stderr
    assert "installed build" in parse_rows(pushed.stdout)[other_build.serial]
    assert good.device.get_state(1) == "staged"
    asked = adb_server.run_ctl("status", "--all", check=False)
    assert asked.returncode == 1
    assert "staged" in parse_rows(asked.stdout)[good.serial]
    assert "no patches" in parse_rows(asked.stdout)[other_build.serial]
    document = json.loads(adb_server.run_ctl("status", "--all", "--json", check=False).stdout)
    failed = {row["device"]: row["message"] for row in document["devices"] if not row["ok"]}
    assert len(document["devices"]) == 5 and failed.keys() == expected_errors.keys()
    for serial, words in expected_errors.items():
        assert words in parse_rows(pushed.stdout)[serial]
        assert words in parse_rows(asked.stdout)[serial]
        assert words in failed[serial]


def test_a_hung_device_delays_no_other(adb_server, fix):
    frozen, good = adb_server.add_device(OLD), adb_server.add_device(OLD)
    frozen.send_signal(signal.SIGSTOP)
    push = adb_server.spawn_ctl("push", fix, "--all", "--timeout", "600")
    assert push.stdout.readline().split()[:2] == [good.serial, "ok"]
    frozen.send_signal(signal.SIGCONT)
    assert push.stdout.readline().split()[:2] == [frozen.serial, "ok"]
    assert push.wait() == 0


def test_a_listed_device_that_is_absent_is_a_failure(adb_server, fix, tmp_path):
    listed, unlisted = adb_server.add_device(OLD), adb_server.add_device(OLD)
    (tmp_path / "serials").write_text(f"{listed.serial}\nGONE\n")
    result = adb_server.run_ctl("push", fix, "--devices", tmp_path / "serials", check=False)
    assert result.returncode == 1 and "not attached" in parse_rows(result.stdout)["GONE"]
    assert (listed.device.get_state(1), unlisted.device.get_state(1)) == ("staged", None)


def test_a_device_list_is_parsed_leniently(adb_server, tmp_path):
    first, second = adb_server.add_device(OLD).serial, adb_server.add_device(OLD).serial
    for text in (adb_server.run_adb("devices").stdout,
                 adb_server.run_adb("devices", "-l").stdout,
                 f"* daemon started successfully\n{first}   device\n{second} offline usb:1-2\n",
                 f"\u00a0{first}\u00a0\n{second}\u200b\u00a0# till\n",
                 f"\ufeff{first}\r\n{second}\r\n",
                 f"# lobby\n\n  {first}  # till\n\t{second}\t\n{first}"):
        (tmp_path / "serials").write_text(text)
        result = adb_server.run_ctl("status", "--json", "--devices", tmp_path / "serials")
        assert [row["device"] for row in json.loads(result.stdout)["devices"]] == [first, second]


@pytest.mark.parametrize("contents, words", [
    (b"# nobody\n", "no device is listed"),
    ("A\r\n".encode("utf-16"), "save it as UTF-8"),
    (b"A\tB\n", "'B' follows A"),
    (b"".join(b"S%d\n" % i for i in range(1001)), "more than 1000"),
], ids=["empty", "utf-16", "two-columns", "too-long"])
def test_an_unreadable_device_list_is_an_error(adb_server, tmp_path, contents, words):
    (tmp_path / "serials").write_bytes(contents)
    result = adb_server.run_ctl("status", "--devices", tmp_path / "serials", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr and str(tmp_path) in result.stderr
