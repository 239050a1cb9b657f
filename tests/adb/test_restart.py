"""--restart, against a mock activity manager."""
import pytest

from support.device import CONFIRMED, LOADED, wait_until
from support.sample import OLD

# The name contains shell metacharacters.
ACTIVITY = f"{OLD.package}/.Main$Kiosk's"


@pytest.mark.parametrize("sdk, persistent, category, commands", [
    (34, False, "LAUNCHER", ["stop-app", "start"]),
    (34, True, None, ["stop-app"]),
    (30, False, "LAUNCHER", ["force-stop", "start"]),
    (30, False, "HOME", ["force-stop", "start"]),
    (30, True, "LAUNCHER", ["crash", "start"]),
    (30, True, None, ["crash"]),
    (30, False, None, ["crash"]),
])
def test_the_least_disruptive_stop_command_is_used(adb_server, fix, sdk, persistent, category,
                                                   commands):
    adb_device = adb_server.add_device(OLD, sdk=sdk)
    adb_device.add_process(adb_device.app, persistent=persistent)
    adb_device.update_state(activities={category: ACTIVITY} if category else {})
    output = adb_server.run_ctl("push", fix, "--restart").stdout
    assert ("restarted" if persistent or category else "was stopped") in output
    assert (adb_device.android["commands"], adb_device.android["processes"]) == (commands, [])
    assert adb_device.android["opened"] == [ACTIVITY] * bool(category)


def test_every_process_of_the_app_ends_and_no_other(adb_server, adb_device, fix):
    adb_device.add_process(adb_device.app, name="android.process.media")
    adb_device.add_process(adb_device.app, user=10)
    other = adb_device.add_process(
        adb_device.device.install(OLD.copy_with(package=f"{OLD.package}.pro")))
    adb_server.run_ctl("push", fix, "--restart")
    assert [process["pid"] for process in adb_device.android["processes"]] == [other.pid]


@pytest.mark.parametrize("uid", [0, 2000])
def test_a_device_owner_app_requires_root(adb_server, fix, uid):
    adb_device = adb_server.add_device(OLD, uid=uid, sdk=30)
    process = adb_device.add_process(adb_device.app)
    adb_device.update_state(protected=True, activities={"HOME": ACTIVITY})
    result = adb_server.run_ctl("push", fix, "--restart", check=False)
    assert adb_device.device.get_state(1) == "staged"
    if uid:
        assert (result.returncode, process.poll()) == (1, None)
        assert "was not restarted" in result.stderr and "adb root" in result.stderr
    else:
        assert ((result.returncode, process.poll(), adb_device.android["opened"])
                == (0, -9, [ACTIVITY]))


def test_system_server_is_not_killed(adb_server, adb_device, fix):
    adb_device.add_process(adb_device.app, name="system", persistent=True)
    result = adb_server.run_ctl("push", fix, "--restart", check=False)
    assert result.returncode == 1 and "reboot" in result.stderr
    assert adb_device.android["commands"] == []


def test_a_patch_that_will_not_run_restarts_nothing(adb_server, adb_device, publisher):
    adb_device.add_process(adb_device.app)
    bundle = publisher.pack(OLD, OLD.copy_with(answer=42), 1, "--rollout", 0)
    assert "no app was restarted" in adb_server.run_ctl("push", bundle, "--restart").stdout
    assert adb_device.android["commands"] == []


def test_a_kiosk_from_push_to_confirmed_and_back(adb_server, adb_device, fix):
    adb_device.add_process(adb_device.app)
    adb_device.update_state(activities={"HOME": ACTIVITY})
    push = adb_server.spawn_ctl("push", fix, "--restart", "--wait", "confirmed")
    wait_until(lambda: adb_device.android["opened"], "the restart")
    process = adb_device.device.launch(adb_device.app)
    process.report(LOADED)
    assert adb_device.device.get_state(1) == "loaded" and push.poll() is None
    process.report(CONFIRMED)
    assert "patch 1 is confirmed" in push.communicate()[0] and push.returncode == 0

    adb_device.add_process(adb_device.app)
    adb_server.run_ctl("disable", OLD.package, "--restart")
    assert (adb_device.android["opened"], adb_device.android["processes"]) == ([ACTIVITY] * 2, [])
