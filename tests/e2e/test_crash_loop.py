"""Crash-loop protection, with the daemon running and stopped."""
import shutil

import pytest

from support.device import CONFIRMED, FAILED, LOADED, SECONDARY_PROCESS, UNLOADABLE, AppProcess


@pytest.fixture
def patched(device, app, fix):
    """An app with patch 1 confirmed and patch 2 staged."""
    device.push(fix(1))
    assert device.run_app(app) == 1
    device.push(fix(2))
    device.launch(app).call("close")
    return app


def report_crash(process):
    process.report(FAILED, "NullPointerException")
    process.kill()


def hang(process):
    process.kill()


def crash_after_confirming(process):
    process.report(CONFIRMED)
    process.crash()


def run_starts(device, app, count, end=report_crash, **options):
    numbers = []
    for _ in range(count):
        process = device.launch(app, **options)
        numbers.append(process.number)
        end(process)
    return numbers


def test_status_distinguishes_staged_loaded_and_confirmed(device, app, fix):
    device.push(fix(1))
    process = device.launch(app)
    assert device.get_state(1) == "staged"
    process.report(LOADED)
    assert device.get_state(1) == "loaded"
    process.report(CONFIRMED)
    assert device.get_state(1) == "confirmed"


@pytest.mark.parametrize("daemon", ["up", "down"])
@pytest.mark.parametrize("end", [report_crash, hang, crash_after_confirming])
def test_three_failed_starts_restore_the_last_good_patch(device, patched, end, daemon):
    if daemon == "down":
        device.stop()
    assert run_starts(device, patched, 3, end) == [2, 2, 2]
    assert device.run_app(patched) == 1
    if daemon == "down":
        device.start()
    assert device.run_app(patched) == 1
    assert (device.get_state(2), device.get_state(1)) == ("blocked", "confirmed")
    assert "blocked" in device.get_log()


@pytest.fixture
def proven(device, patched):
    """An app whose patch 2 has had three successful starts."""
    assert [device.run_app(patched) for _ in range(3)] == [2, 2, 2]
    return patched


@pytest.mark.parametrize("daemon", ["up", "down"])
def test_kills_do_not_block_a_proven_patch(device, proven, daemon):
    if daemon == "down":
        device.stop()
    assert run_starts(device, proven, 7, lambda process: process.kill()) == [2] * 7
    if daemon == "down":
        device.start()
    assert device.run_app(proven) == 2
    assert device.get_state(2) == "confirmed" and "failed-start" not in device.get_log()


@pytest.mark.parametrize("end", [report_crash, crash_after_confirming, AppProcess.crash])
def test_a_crash_loop_blocks_a_proven_patch(device, proven, end):
    assert run_starts(device, proven, 3, end) == [2, 2, 2]
    assert device.run_app(proven) == 1


def test_the_reason_reaches_status_as_plain_text(device, patched):
    for _ in range(3):
        process = device.launch(patched)
        process.report(UNLOADABLE, 'VerifyError \x1b[2J"')
        process.report(CONFIRMED)
        process.kill()
    assert device.get_state(2) == "blocked"
    assert 'could not be loaded: VerifyError ?[2J"' in device.get_row(2)["reason"]


def test_a_successful_start_resets_the_failure_count(device, patched):
    for end in (hang, report_crash, hang):
        assert run_starts(device, patched, 2, end) == [2, 2]
        assert device.run_app(patched) == 2


def test_overlapping_starts_record_no_failure(device, patched):
    for _ in range(2):
        for process in [device.launch(patched) for _ in range(5)]:
            assert process.number == 2
            process.kill()
    assert device.run_app(patched) == 2


def test_clean_exits_record_no_failure(device, patched):
    assert run_starts(device, patched, 5, lambda process: process.call("close")) == [2] * 5


def test_crashes_of_another_process_count(device, patched):
    for _ in range(3):
        main = device.launch(patched)
        main.report(CONFIRMED)
        device.launch(patched, flags=SECONDARY_PROCESS).crash()
        main.kill()
    assert device.run_app(patched) == 1


def test_a_healthy_service_does_not_hide_a_crashing_main_process(device, patched):
    for _ in range(3):
        device.launch(patched).crash()
        device.run_app(patched, flags=SECONDARY_PROCESS)
    assert device.run_app(patched) == 1


@pytest.mark.parametrize("daemon", ["up", "down"])
def test_the_block_is_cleared_if_the_fallback_also_fails(device, patched, daemon):
    if daemon == "down":
        device.stop()
    assert run_starts(device, patched, 10) == [2, 2, 2, 1, 1, 1, 2, 2, 2, 2]


def test_the_block_is_cleared_if_the_installed_code_also_fails(device, app, fix):
    device.push(fix(1))
    assert run_starts(device, app, 7) == [1, 1, 1, 0, 0, 0, 1]
    assert "block was lifted" in device.get_row(1)["reason"]


def test_the_block_stays_once_the_fallback_is_confirmed(device, patched):
    run_starts(device, patched, 3)
    device.run_app(patched)
    assert run_starts(device, patched, 4) == [1, 1, 1, 0]
    assert device.get_state(2) == "blocked"


def test_a_newer_fix_reaches_an_app_that_always_crashes(device, patched, fix):
    run_starts(device, patched, 4)
    device.push(fix(3))
    assert device.run_app(patched) == 3


def test_failures_count_only_for_the_patch_that_ran(device, app, fix):
    device.push(fix(1))
    run_starts(device, app, 2)
    process = device.launch(app)
    device.push(fix(2))
    report_crash(process)
    assert device.get_state(1) == "blocked" and device.run_app(app) == 2


def test_a_block_survives_cleared_storage_and_a_replay_until_unblock(device, patched, fix):
    run_starts(device, patched, 3)
    device.run_app(patched)
    device.wait_until_idle()
    shutil.rmtree(device.get_data_dir(patched) / "tinker")
    assert "is blocked" in device.push(fix(2), check=False).stderr
    assert device.run_app(patched) == 1

    device.run_ctl("unblock", patched.package)
    assert run_starts(device, patched, 4) == [2, 2, 2, 1]
    device.run_ctl("unblock", patched.package)
    assert device.run_app(patched) == 2


def test_one_users_crashes_block_nothing_for_another(device, patched):
    device.add_user(10)
    run_starts(device, patched, 3)
    assert (device.run_app(patched), device.run_app(patched, 10)) == (1, 2)
    assert (device.get_state(2), device.get_state(2, 10)) == ("blocked", "confirmed")
