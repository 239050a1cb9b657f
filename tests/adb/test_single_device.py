"""Connecting to a single device, and each connection error."""
import json
import os
import random
import re
import signal

import pytest

from adb.server import ThrottledProxy, UnauthorizedDevice
from support.device import SHELL, wait_until
from support.sample import OLD

FORWARD = "localfilesystem:/dev/socket/patchd"


def get_error(result):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stderr


@pytest.mark.parametrize("mode, state", [("direct", "staged"), ("handoff", "ready")])
def test_push_finds_the_only_device(adb_server, fix, mode, state):
    adb_device = adb_server.add_device(OLD, mode=mode)
    assert f"patch 1 is {state}" in adb_server.run_ctl("push", fix).stdout
    assert adb_device.device.run_app(adb_device.app) == 1
    [row] = json.loads(adb_server.run_ctl("status", "--json").stdout)["patches"]
    assert (row["device"], row["state"]) == (adb_device.serial, "confirmed")
    assert json.loads(adb_server.run_ctl("log", "--json").stdout)["entries"][0]["uid"] == SHELL


def test_a_serial_selects_one_of_several_devices(adb_server, fix):
    first, second, third = adb_devices = [adb_server.add_device(OLD) for _ in range(3)]
    error_message = get_error(adb_server.run_ctl("push", fix, check=False))
    assert "3 devices" in error_message
    assert all(adb_device.serial in error_message for adb_device in adb_devices)
    adb_server.run_ctl("push", fix, ANDROID_SERIAL=second.serial)
    assert [adb_device.device.get_state(1) for adb_device in adb_devices] == [None, "staged", None]
    adb_server.run_ctl("-s", third.serial, "push", fix, ANDROID_SERIAL=first.serial)
    assert ([adb_device.device.get_state(1) for adb_device in adb_devices]
            == [None, "staged", "staged"])


def test_on_the_device_itself_no_option_is_needed(adb_server, adb_device, fix):
    adb_server.run_adb("push", fix, "/mnt/device/fix.patchd")
    assert "staged" in adb_server.run_adb("shell", "patchctl push /mnt/device/fix.patchd").stdout
    assert adb_device.device.get_state(1) == "staged"


def test_a_manual_forward_is_used_and_kept(adb_server, adb_device, fix):
    port = adb_server.run_adb("forward", "tcp:0", FORWARD).stdout.strip()
    adb_server.run_ctl("push", fix, "--tcp", port)
    adb_server.run_ctl("status")
    assert adb_device.device.get_state(1) == "staged"
    assert adb_server.list_forwards() == [adb_device.serial, f"tcp:{port}", FORWARD]
    adb_device.device.stop()
    assert ("no daemon is behind"
            in get_error(adb_server.run_ctl("status", "--tcp", port, check=False)))
    adb_server.run_adb("forward", "--remove-all")
    assert ("nothing listens on port"
            in get_error(adb_server.run_ctl("status", "--tcp", port, check=False)))


def test_no_device(adb_server):
    assert "no device is attached" in get_error(adb_server.run_ctl("status", check=False))
    assert "no device is attached" in get_error(adb_server.run_ctl("status", "--all", check=False))


def test_no_adb(adb_server, tmp_path):
    assert ("adb is not on PATH"
            in get_error(adb_server.run_ctl("status", check=False, PATH=str(tmp_path))))


def test_an_unknown_serial_is_escaped(adb_server, adb_device, tmp_path):
    serial = f"-x; touch {tmp_path}/made $(id) %s"
    assert f"{serial}: the device is not attached" in get_error(
        adb_server.run_ctl("status", "-s", serial, check=False))
    assert not list(tmp_path.iterdir())


def test_unauthorized_device(adb_server):
    adb_server.connect(UnauthorizedDevice(), "unauthorized")
    assert ("unauthorized: allow this computer"
            in get_error(adb_server.run_ctl("status", check=False)))


def test_offline_device(adb_server, adb_device):
    adb_device.close()
    adb_server.wait_for_state(adb_device, "offline")
    assert "offline: check its cable" in get_error(adb_server.run_ctl("status", check=False))


@pytest.mark.parametrize("listed, words", [
    ("A\trecovery", "in recovery mode"),
    ("A\tno permissions (user in plugdev group); see [the guide]", "USB port: no permissions"),
    ("A\tdevice\nA\tdevice", "several devices share this serial"),
])
def test_usb_only_device_states(adb_server, tmp_path, listed, words):
    (tmp_path / "adb").write_text(f"#!/bin/sh\necho 'List of devices attached\n{listed}'\n")
    (tmp_path / "adb").chmod(0o755)
    assert words in get_error(adb_server.run_ctl("status", check=False, PATH=str(tmp_path)))


def test_hung_device(adb_server, adb_device):
    adb_device.send_signal(signal.SIGSTOP)
    assert "not responding" in get_error(adb_server.run_ctl("status", "--timeout", 1, check=False))


def test_doctor_distinguishes_a_missing_socket_from_a_closed_one(adb_server, adb_device):
    def get_findings():
        result = adb_server.run_ctl("doctor", "--json", check=False)
        assert result.returncode == 1
        return {row["topic"]: row["message"] for row in json.loads(result.stdout)["findings"]}

    assert "MEND" not in adb_server.run_ctl("doctor").stdout
    adb_device.device.socket.chmod(0o600)
    assert "takes no connection" in get_findings()["socket"]
    adb_device.device.stop()
    assert "finds no /dev/socket/patchd" in get_findings()["socket"]
    assert "no daemon is behind the forward" in get_findings()["connection"]


def test_a_disconnect_is_reported_and_the_push_resumes(adb_server, publisher):
    size = 16 << 20
    noise = {"assets/noise.png": random.Random(1).randbytes(size)}
    bundle = publisher.pack(OLD, OLD.copy_with(entries=noise), 1)
    adb_device = adb_server.create_device(OLD)
    proxy = adb_server.connect(ThrottledProxy(adb_device, size * 5 // 8))
    error_message = get_error(adb_server.run_ctl("push", bundle, "-s", proxy.serial, check=False))
    assert re.search(r"was interrupted with \d+% sent.*the device was disconnected", error_message)
    assert adb_device.device.get_status() == []
    # This limit is also below the file size, so the push succeeds only by resuming.
    proxy = adb_server.connect(ThrottledProxy(adb_device, size * 6 // 8))
    adb_server.run_ctl("push", bundle, "-s", proxy.serial)
    assert adb_device.device.get_state(1) == "staged"


@pytest.mark.parametrize("cause, words", [("connection", "the device was disconnected"),
                                          ("daemon", "patchd stopped|patchd is not running")])
def test_an_interrupted_wait_reports_the_cause(adb_server, adb_device, fix, cause, words):
    push = adb_server.spawn_ctl("push", fix, "--wait", "loaded")
    assert "waiting until" in push.stderr.readline()
    (adb_device.close if cause == "connection" else adb_device.device.stop)()
    assert re.search(words, push.communicate()[1])
    assert push.returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_forward(adb_server, adb_device, tmp_path, number):
    """Delays the real adb while patchctl's port forward exists."""
    slow_adb = tmp_path / "adb"
    slow_adb.write_text(f"""#!/bin/sh
        /usr/bin/adb "$@"
        [ "$4" != tcp:0 ] || until [ -e {tmp_path}/go ]; do sleep 0.02; done\n""")
    slow_adb.chmod(0o755)
    status = adb_server.spawn_ctl("status", PATH=f"{tmp_path}:/usr/bin")
    wait_until(adb_server.list_forwards, "the forward")
    os.killpg(status.pid, number)
    (tmp_path / "go").touch()
    status.communicate()
    assert status.returncode == -number
    assert adb_server.list_forwards() == []
