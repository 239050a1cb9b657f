"""A device command exits with 0 only if the effect that it asks for holds."""
import fcntl
import json
import os
from contextlib import contextmanager

import pytest

from support.device import FAILED, Publisher
from support.sample import OLD


def assert_fails(result, *expected_texts):
    assert result.returncode == 1, result.stdout
    for text in expected_texts:
        assert text in result.stderr


@pytest.fixture
def send_command(publisher):
    def send(device, command, *options, package=OLD.package, number=1):
        return device.run_ctl(command, "--key", publisher.key, "--package", package, "--number",
                              number, *options, check=False)
    return send


@pytest.mark.parametrize("command", [["revoke"], ["rollout", "--percent", 0]], ids=lambda c: c[0])
def test_a_command_for_an_unknown_patch_needs_hold(device, app, fix, send_command, command):
    device.push(fix(1))
    journal = (device.store / "orders").read_bytes()
    assert_fails(send_command(device, *command, number=2), "patch 2", "has 1", "--hold")
    assert_fails(send_command(device, *command, "--json", package="com.example.smaple"), "smaple")
    assert (device.store / "orders").read_bytes() == journal
    device.push(fix(2))
    assert device.run_app(app) == 2

    assert send_command(device, *command, "--hold", number=3).returncode == 0
    device.push(fix(3), check=False)
    assert device.run_app(app) == 2
    for _ in range(2):
        assert send_command(device, *command, number=2).returncode == 0


def test_a_rollout_fails_unless_its_percentage_is_in_effect(direct, fix, publisher, send_command):
    direct.install(OLD)
    direct.push(fix(1))

    def send_rollout(percent, sequence):
        return send_command(direct, "rollout", "--percent", percent, "--sequence", sequence)

    assert send_rollout(50, 10).returncode == 0
    assert_fails(send_rollout(0, 2), "stays at 50%", "--sequence 11")
    assert_fails(send_rollout(100, 10), "stays at 50%")
    halt = publisher.sign_command("rollout", "--package", OLD.package, "--number", 1, "--percent",
                                  0, "--sequence", 9)
    assert_fails(direct.push(halt, "--json", check=False), "stays at 50%")
    assert [send_rollout(*each).returncode for each in ((50, 10), (50, 2), (0, 11))] == [0, 0, 0]
    send_command(direct, "revoke")
    assert_fails(send_rollout(100, 12), "is revoked")
    assert send_rollout(0, 13).returncode == 0


def test_a_push_fails_if_the_patch_is_disabled_blocked_or_revoked(device, app, fix, revoke):
    device.run_ctl("disable", app.package)
    result = device.push(fix(1), "--json", check=False)
    assert_fails(result, "is disabled", "enable")
    assert [row["state"] for row in json.loads(result.stdout)["patches"]] == ["disabled"]
    assert_fails(device.run_ctl("unblock", app.package, check=False), "is disabled")
    device.run_ctl("enable", app.package)
    for _ in range(3):
        process = device.launch(app)
        process.report(FAILED, "boom")
        process.kill()
    assert device.run_app(app) == 0
    assert_fails(device.push(fix(1), check=False), "is blocked for user 0", "unblock")
    device.push(revoke(1))
    assert_fails(device.push(fix(1), check=False), "revoked")


def test_a_control_of_an_unknown_package_needs_hold(device, fix, send_command):
    send_command(device, "revoke", "--hold", number=9)
    for command in ("disable", "enable", "unblock"):
        assert_fails(device.run_ctl(command, OLD.package, check=False), "not installed")
    device.run_ctl("disable", OLD.package, "--hold")
    device.install(OLD)
    assert_fails(device.push(fix(1), check=False), "is disabled")


def test_retiring_the_last_key_needs_hold(device, app, fix, publisher, tmp_path):
    spare = Publisher(tmp_path)
    device.trust(publisher, spare, patterns="com.example.*, org.example.*")
    device.push(fix(1))
    for _ in range(2):
        device.run_ctl("retire", "--key", spare.key)
    assert_fails(device.run_ctl("retire", "--key", publisher.key, check=False), "last trusted key")
    assert device.run_app(app) == 1
    device.run_ctl("retire", "--key", publisher.key, "--hold")
    assert device.run_app(app) == 0


@contextmanager
def lock_tinker_directory(device, app):
    descriptor = os.open(device.get_data_dir(app) / "tinker", os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@pytest.mark.parametrize("command", ["revoke", "retire", "disable"])
def test_a_withdrawal_fails_while_the_patch_stays_staged(direct, fix, revoke, publisher, command):
    app = direct.install(OLD)
    direct.push(fix(1))
    arguments = {"revoke": ["push", revoke(1)],
                 "retire": ["push", publisher.sign_command("retire")],
                 "disable": ["disable", app.package]}[command]
    with lock_tinker_directory(direct, app):
        result = direct.run_ctl(*arguments, check=False)
    assert_fails(result, "could not be withdrawn from user 0", "locked")
    assert result.stdout == ""
    direct.run_ctl(*arguments)
    direct.stop()
    assert direct.run_app(app) == 0


def test_enable_fails_if_the_patch_cannot_be_staged(direct, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.run_ctl("disable", app.package)
    with lock_tinker_directory(direct, app):
        assert_fails(direct.run_ctl("enable", app.package, check=False), "could not be staged")
    direct.run_ctl("enable", app.package)
    assert direct.run_app(app) == 1
