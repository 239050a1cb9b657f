"""The daemon's options, `doctor`, and access to its log and status."""
import json
import os
import resource
import socket
import subprocess

import pytest

from support import wire
from support.device import (
    SYSTEM,
    Device,
    get_program_path,
    get_uid_options,
    make_directory,
    run,
    wait_until,
)
from support.sample import OLD

MALFORMED, UNSUPPORTED, NOT_FOUND = 2, 3, 9
OTHER = OLD.copy_with(package="com.example.other")


@pytest.mark.parametrize("option, value, expected", [
    ("--sdk", "0", "an API level"),
    ("--abis", ", ,", "a list such as"),
    ("--abis", ",".join("abcdefghijklmnopqrstuvwxyz"), "a list such as"),
    ("--abis", "x" * 5000, "a list such as"),
    ("--config", "x" * 5000, "a shorter path"),
    ("--quota", "0", "a number of MiB"),
    ("--quota", "1G", "a number of MiB"),
], ids=lambda text: text[:10])
def test_an_invalid_option_value_lists_the_valid_ones(option, value, expected):
    result = run(get_program_path("patchd"), option, value, check=False)
    assert result.returncode == 2 and f"{option} takes {expected}" in result.stderr


def test_help_and_version():
    assert "--sysroot" in run(get_program_path("patchd"), "--help").stdout
    assert run(get_program_path("patchd"), "--version").stdout.startswith("patchd 0.")


@pytest.mark.parametrize("options, uid, cause", [
    (["--mode", "direct"], SYSTEM, "direct mode needs root"),
    (["--sysroot", "/nowhere"], 0, "cannot enter the sysroot /nowhere"),
    (["--socket", "x" * 200], 0, "a socket's name takes"),
    (["--socket", "patchd.log"], 0, "patchd.log"),
])
def test_a_startup_failure_reports_its_cause(options, uid, cause):
    with Device() as device:
        device.stderr.write_text("precious")
        result = run(*device.get_command(), *options, uid=uid, cwd=device.root, check=False)
        assert result.returncode == 1 and cause in result.stderr
        assert device.stderr.read_text() == "precious"


def test_the_trusted_keys_path_is_configurable(publisher, fix):
    with Device(options=["--config", "/data/adb/patchd"]) as device:
        directory = make_directory(device.root / "data/adb/patchd", 0o755)
        device.trusted_keys = directory / "trusted_keys"
        device.trust(publisher)
        app = device.install(OLD)
        device.start().push(fix(1))
        assert device.run_app(app) == 1


def test_a_low_limit_on_descriptors_is_raised():
    with Device() as device:
        device.start(["prlimit", "--nofile=64:4000"])
        assert resource.prlimit(device.daemon.pid, resource.RLIMIT_NOFILE) == (4000, 4000)


def get_doctor_faults(device):
    with wire.Client(device.socket) as client:
        return {finding.topic: finding.message
                for finding in client.call(doctor={}).findings.findings if not finding.ok}


def test_an_empty_sysroot_works_and_doctor_lists_what_is_missing():
    with Device() as device:
        empty = make_directory(device.root / "empty", 0o755, 12345)
        device.socket = empty / "socket"
        device.daemon = subprocess.Popen(
            [device.install_program("patchd"), "--sysroot", empty, "--socket", device.socket],
            stderr=device.stderr.open("w"), **get_uid_options(12345))
        wait_until(lambda: "is ready" in device.stderr.read_text())
        found = get_doctor_faults(device)
    assert "run patchd as system" in found["mode"] and "trusted_keys" in found["keys"]
    assert "package_info" in found["packages"] and "--sdk and --abis" in found["device"]


def test_doctor_does_not_count_a_retired_key(direct, publisher):
    assert "keys" not in get_doctor_faults(direct)
    signed_command = publisher.sign_command("retire")
    direct.push(signed_command)
    assert "no key is trusted" in get_doctor_faults(direct)["keys"]
    assert "was already retired" in direct.push(signed_command).stdout


def test_an_app_sees_only_its_own_user_in_the_log(device, app, fix, publisher):
    device.add_user(10)
    other = device.install(OTHER)
    device.push(fix(1))
    device.push(publisher.pack(OTHER, OTHER.copy_with(answer=1), 1))
    assert device.run_app(app, 0) == device.run_app(app, 10) == device.run_app(other) == 1
    log = device.get_log(uid=app.get_uid(10))
    assert "received" in log and "for user 10" in log
    assert "for user 0" not in log and other.package not in log + device.get_log(app.package)


def test_an_app_under_a_new_uid_starts_with_a_clean_record(device, app, fix):
    device.push(fix(1))
    device.run_app(app)
    assert device.get_state(1) == "confirmed"
    device.stop()
    device.uninstall(app)
    app = device.install(OLD)
    device.start()
    device.wait_for_state(1, "staged" if device.mode == "direct" else "ready")
    assert device.run_app(app) == 1


def test_invalid_requests_leave_the_connection_usable(direct, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    with wire.Client(direct.socket, app.get_uid()) as client:
        assert client.call(start={}).error.code == MALFORMED
        assert client.call(fetch={"package": app.package}).error.code == NOT_FOUND
    with wire.Client(direct.socket) as client:
        assert client.call(control={"package": app.package, "action": 99}).error.code == UNSUPPORTED
        assert client.call(control={"package": "..", "action": 1}).error.code == MALFORMED
        assert client.call(watch={"package": app.package}).changed.next_patch == 1
    with wire.Client(direct.socket, hello=False) as client:
        assert client.call(hello={"version": 0}).error.code == UNSUPPORTED


@pytest.mark.parametrize("orphaned", [False, True])
def test_a_worker_skips_the_job_of_a_dead_daemon(tmp_path, orphaned):
    cached = make_directory(tmp_path / "package/1", 0o700)
    _, job_pb = wire.generate_modules("store", "job")
    daemon = os.getppid() if orphaned else os.getpid()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(wire.encode_frame(job_pb.Job, discard="package/1"))
        subprocess.run([get_program_path("patchd"), "--worker", str(daemon)], stdin=theirs,
                       cwd=tmp_path)
    assert cached.exists() == orphaned


def test_each_uid_has_its_own_log_rate_limit(direct):
    flooding_uid = 10200
    for uid, request_count in ((flooding_uid, 80), (flooding_uid + 64, 5)):
        for _ in range(request_count):
            direct.run_ctl("disable", "android", uid=uid, check=False)
    uids = [entry["uid"] for entry in json.loads(direct.run_ctl("log", "--json").stdout)["entries"]]
    assert uids.count(flooding_uid) >= 50 and uids.count(flooding_uid + 64) == 5
