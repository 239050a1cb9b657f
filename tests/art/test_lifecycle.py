"""The patch lifecycle in an app on ART, in each daemon mode."""
import signal
import time

import pytest

from art.app_runtime import THROWS, WITHOUT_LOADER, add_entries, build_answer_dex
from support import sample
from support.device import wait_until

OLD = "patch 0: Java says 41, C says 41"
NEW = "patch 1: Java says 42, C says 42"
SEGFAULTS = "int Java_com_example_sample_Main_nativeAnswer(void) { return *(volatile int *)8; }"


@pytest.fixture(scope="session")
def fix(publisher, runtime):
    return publisher.pack(runtime.old, runtime.new, 1)


def test_a_fix_runs_from_the_next_start_until_it_is_revoked(
        runtime, device, publisher, fix, either_loader):
    app = device.install(runtime.old)
    assert runtime.get_answers(device, app, either_loader) == OLD
    device.push(fix)
    process = runtime.start(device, app, either_loader)
    assert process.answers == NEW, process.log
    assert process.ask("loader") == "dalvik.system.PathClassLoader true"
    process.ask("confirm")
    device.wait_for_state(1, "confirmed")
    process.kill()
    device.push(publisher.sign_command("revoke", "--package", app.package, "--number", 1))
    assert runtime.get_answers(device, app, either_loader) == OLD


def build_segfaulting_library():
    return {"lib/x86_64/libsample.so": sample.build_file(
        {"a.c": SEGFAULTS},
        ["cc", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,max-page-size=16384,-soname,libsample.so",
         "-o", "out", "a.c"])}


@pytest.mark.parametrize("fault, reason", [
    (lambda: build_answer_dex(*THROWS), "ArithmeticException at com.example.sample.Answer.get"),
    (lambda: build_answer_dex('const-string v0, "42"', "return v0"), "VerifyError"),
    (build_segfaulting_library, "crashed with signal"),
], ids=["exception", "verification", "signal"])
def test_a_patch_that_crashes_is_rolled_back(runtime, device, publisher, fix, fault, reason):
    app = device.install(runtime.old)
    device.push(fix)
    assert runtime.get_answers(device, app) == NEW
    device.push(publisher.pack(runtime.old, add_entries(runtime.new, fault()), 2))
    for _ in range(3):
        process = runtime.start(device, app)
        assert "says" not in process.answers and process.wait_for_exit() != 0
    assert runtime.get_answers(device, app) == NEW
    device.wait_for_state(2, "blocked")
    assert reason in device.get_row(2)["reason"]


@pytest.mark.parametrize("final_report, blocked", [
    ("throw", True), ("fail broken", True), ("shell-induced crash", False)])
def test_failures_after_confirmation(runtime, direct, fix, final_report, blocked):
    app = direct.install(runtime.old)
    direct.push(fix)
    for _ in range(3):
        process = runtime.start(direct, app)
        process.ask("confirm")
        process.send(final_report)
        process.receive()
        process.kill()
    assert runtime.get_answers(direct, app) == (OLD if blocked else NEW)


def test_a_start_is_confirmed_automatically_unless_it_hangs_or_the_app_opts_out(runtime, direct,
                                                                                fix):
    app = direct.install(runtime.old)
    direct.push(fix)
    runtime.start(direct, app, {"sample.defer": "true"})
    runtime.start(direct, app).ask("hang")
    direct.wait_for_state(1, "loaded")
    time.sleep(4)
    assert direct.get_state(1) == "loaded"
    runtime.start(direct, app)
    direct.wait_for_state(1, "confirmed")


def test_the_main_process_switches_and_ends_siblings(runtime, device, fix):
    app = device.install(runtime.old)
    service = runtime.start(device, app, {"app.process": ":service"})
    device.push(fix)
    late = runtime.start(device, app, {"app.process": ":late"})
    assert (service.answers, late.answers) == (OLD, OLD)
    assert runtime.start(device, app).answers == NEW
    assert (service.wait_for_exit(), late.wait_for_exit()) == (-signal.SIGKILL, -signal.SIGKILL)
    assert runtime.start(device, app, {"app.process": ":service"}).answers == NEW


def test_an_isolated_process_runs_unpatched(runtime, direct, fix):
    app = direct.install(runtime.old)
    direct.push(fix)
    isolated = runtime.start(direct, app, {"app.process": ":isolated"}, uid=99001)
    assert isolated.answers == OLD and "W/patchd" not in isolated.log
    assert isolated.ask("confirm") == "done"
    assert "has not started" in isolated.ask("await", 1)


def test_a_staged_patch_runs_without_the_daemon_but_not_on_another_build(runtime, device, fix):
    app = device.install(runtime.old)
    device.push(fix)
    assert runtime.get_answers(device, app) == NEW
    device.stop()
    assert runtime.get_answers(device, app) == NEW
    app = device.install(runtime.old.copy_with(answer=40))
    assert runtime.get_answers(device, app) == "patch 0: Java says 40, C says 41"


def test_an_app_submits_a_patch_and_is_notified_of_the_next(runtime, device, publisher, fix):
    app = device.install(runtime.old)
    process = runtime.start(device, app)
    assert process.ask("await", 50) == "0"
    assert "cannot open /nowhere" in process.ask("submit", "/nowhere")
    assert process.ask("submit", device.share_file(app.apks[0])).startswith("java.io.IOException")
    assert process.ask("submit", device.share_file(fix)) == "done"

    process = runtime.start(device, app)
    assert process.answers == NEW
    process.send("await", 60000)
    device.push(publisher.pack(runtime.old, runtime.new.copy_with(answer=43), 2))
    assert process.receive() == "2"


def test_staging_for_tinker_loads_nothing_and_counts_no_start(runtime, handoff, fix):
    app = handoff.install(runtime.old)
    handoff.push(fix)
    tinker = {**WITHOUT_LOADER, "sample.tinker": "true"}
    for _ in range(4):
        process = runtime.start(handoff, app, tinker)
        assert process.answers == OLD
        process.ask("fail", "ignored")
        process.kill()
    wait_until(lambda: handoff.list_patch_dirs(app))
    assert runtime.get_answers(handoff, app) == NEW
