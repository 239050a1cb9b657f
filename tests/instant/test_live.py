"""Instant fixes in a running process."""
import shutil
import signal

import pytest

from art import vm
from art.app_runtime import add_entries
from instant.shop import HERE, wait_for_answer
from support.device import wait_until

OLD = ("static=41 virtual=10 private=old10 overloads=old,old,kept override=cart,basket super=-10 "
       "interface=old reflected=10 owner=Cart locked=old")
NEW = ("static=42 virtual=1034 private=new10 overloads=null:new,1099511627776/2.5/0.5/n1234,kept "
       "override=basket100,basket super=-1034 interface=5kg reflected=1034 owner=Cart "
       "locked=true:Every.java")


@pytest.fixture
def app(shop, device):
    return device.install(shop.build)


@pytest.fixture
def process(shop, device, app):
    process = shop.start(device, app)
    assert process.answers == "41", process.log
    process.ask("confirm")
    return process


@pytest.fixture(scope="session")
def fixed_build(shop, tmp_path_factory):
    """The app, rebuilt so that Cart.answer() returns 45."""
    directory = tmp_path_factory.mktemp("fixed")
    sources = shutil.copytree(HERE / "app", directory / "sources")
    cart = sources / "Cart.java"
    cart.write_text(cart.read_text().replace("return 41;", "return 45;"))
    loader = shop.directory / "loader"
    classes = vm.compile_for_art(sources.glob("*.java"), directory / "classes",
                                 [loader, vm.build_runtime() / "android.jar"])
    return add_entries(shop.build, {"classes3.dex": vm.run_dx(loader, classes)})


def revoke(device, publisher, app, number):
    return device.push(publisher.sign_command("revoke", "--package", app.package, "--number",
                                              number))


def wait_for_reason(device, number, words):
    wait_until(lambda: words in device.get_row(number)["reason"], f"a status that says '{words}'")


def test_every_kind_of_call_is_redirected_until_the_revoke(shop, device, publisher, app, process):
    assert process.ask("calls") == OLD
    device.push(shop.pack(publisher, "Every", 1))
    wait_for_answer(process, 42)
    assert process.ask("calls") == NEW
    assert process.ask("late") == "1034"
    assert process.ask("lazy") == "null 9"
    process.ask("collect")
    assert process.ask("calls") == NEW
    wait_for_reason(device, 1, "the app applied its instant part")
    assert device.get_state(1) == "loaded"

    revoke(device, publisher, app, 1)
    wait_for_answer(process, 41)
    assert process.ask("calls") == OLD
    process.kill()


def test_no_restart_is_advised(shop, device, publisher, app, process):
    assert "restart" not in device.push(shop.pack(publisher, "Every", 1)).stdout
    device.wait_for_state(1, "loaded")
    # Stopped, so that the daemon replies before the app applies the patch.
    process.process.send_signal(signal.SIGSTOP)
    device.push(shop.pack(publisher, "Next", 2))
    assert device.get_row(1)["reason"] == "patch 2 is newer"
    output = revoke(device, publisher, app, 1).stdout
    assert "takes it out at once" in output and "restart" not in output
    revoke(device, publisher, app, 2)
    process.process.send_signal(signal.SIGCONT)
    wait_for_answer(process, 41)
    wait_until(lambda: device.get_row(1)["reason"] == "a signed command revoked it")


def test_replacement_while_threads_run_and_call_the_method(shop, device, publisher, app, process):
    bundle = shop.pack(publisher, "Every", 1)
    process.ask("park")
    process.ask("hammer")
    device.push(bundle)
    for action, version in ((None, 1), ("disable", 0), ("enable", 1), ("disable", 0)):
        if action:
            device.run_ctl(action, app.package)
        wait_until(lambda version=version: process.ask("hammered").startswith(f"version={version}"))
        process.ask("collect")
    assert process.ask("hammered") == "version=0 mixed=0"
    assert process.ask("unpark") == "old"
    process.kill()


def test_a_newer_patch_restores_what_it_does_not_replace(shop, device, publisher, process):
    device.push(shop.pack(publisher, "Every", 1))
    wait_for_answer(process, 42)
    device.restart()
    device.push(shop.pack(publisher, "Next", 2))
    wait_for_answer(process, 43)
    assert process.ask("calls") == OLD.replace("41", "43")
    device.push(publisher.pack(shop.apk, shop.build.copy_with(answer=7), 3))
    wait_for_answer(process, 41)


def test_without_opting_in_it_waits_for_each_later_start(shop, device, publisher, app):
    process = shop.start(device, app, opted_in=False)
    process.ask("confirm")
    device.push(shop.pack(publisher, "Every", 1))
    assert (process.ask("threads"), process.ask("answer")) == ("0", "41")
    process.kill()
    for daemon_is_up in (True, False):
        process = shop.start(device, app, opted_in=False)
        assert (process.answers, process.ask("calls")) == ("42", NEW)
        process.ask("confirm")
        process.kill()
        if daemon_is_up:
            device.wait_for_state(1, "confirmed")
            device.stop()
    device.start()


def test_the_full_patch_takes_over_at_the_next_start(shop, device, publisher, app, process):
    device.push(shop.pack(publisher, "Next", 1, fixed=shop.build.copy_with(answer=7)))
    wait_for_answer(process, 43)
    wait_for_reason(device, 1, "the app applied its instant part")
    assert device.get_state(1) == "staged"
    process.kill()
    # The fixed build has the old Cart, which shows that the instant part is left out.
    process = shop.start(device, app)
    assert process.answers == "41"
    process.ask("confirm")
    device.wait_for_state(1, "confirmed")
    device.push(shop.pack(publisher, "Every", 2))
    wait_for_reason(device, 2, "runs another patch's code")
    assert process.ask("calls") == OLD


def test_one_method_that_art_rejects_prevents_all_replacements(shop, device, publisher, process):
    device.push(shop.pack(publisher, "Unverifiable", 1))
    wait_for_reason(device, 1, "replaced nothing: java.lang.VerifyError")
    assert device.get_state(1) == "failed"
    assert process.ask("calls") == OLD


def test_a_failed_patch_leaves_the_previous_instant_fix_active(
        shop, device, publisher, app, process):
    device.push(shop.pack(publisher, "Every", 1))
    wait_for_answer(process, 42)
    device.push(shop.pack(publisher, "Unverifiable", 2), check=False)
    wait_for_reason(device, 2, "replaced nothing: java.lang.VerifyError")
    assert process.ask("calls") == NEW
    wait_for_reason(device, 1, "the app applied its instant part")
    assert device.get_state(2) == "failed"
    assert shop.start(device, app).answers == "42"
    revoke(device, publisher, app, 1)
    wait_for_answer(process, 41)


@pytest.mark.parametrize("previous, expected_answers", [
    ("instant", ["42", "42"]), ("code", ["45", "45"]), ("prepended code", ["41", "45"])])
def test_a_cold_start_falls_back_from_a_failed_patch(
        shop, device, publisher, app, fixed_build, previous, expected_answers):
    device.push(shop.pack(publisher, "Every", 1) if previous == "instant" else
                publisher.pack(shop.apk, fixed_build, 1))
    options = ["-Xcheck:jni"] + ["-Dorg.patchd.prepend=true"] * (previous == "prepended code")

    def run_app():
        process = shop.start(device, app, opted_in=False, options=options)
        process.ask("confirm")
        process.kill()
        return process.answers

    assert run_app() == expected_answers[-1]
    device.push(shop.pack(publisher, "Unverifiable", 2))
    assert [run_app(), run_app()] == expected_answers
    assert (device.get_state(2), device.get_state(1)) == ("failed", "confirmed")
    device.run_ctl("unblock", app.package)
    assert device.get_state(2) in ("ready", "staged")


def test_a_runtime_that_fails_the_self_test_is_not_modified(shop, device, publisher, app):
    process = shop.start(device, app, options=["-Xcheck:jni", "-Xint"])
    device.push(shop.pack(publisher, "Every", 1))
    wait_for_reason(device, 1, "failed the self-test")
    assert device.get_state(1) == "failed"
    assert process.ask("calls") == OLD


def test_a_crash_loop_blocks_an_instant_fix(shop, device, publisher, app, process):
    device.push(shop.pack(publisher, "Crash", 1))
    wait_for_reason(device, 1, "the app applied its instant part")
    process.send("answer")
    assert process.wait_for_exit() == 10
    for _ in range(2):
        assert shop.start(device, app).wait_for_exit() == 10
    assert shop.start(device, app).answers == "41"
    device.wait_for_state(1, "blocked")
    assert "worse" in device.get_row(1)["reason"]
