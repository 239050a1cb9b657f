"""Interoperation with Tinker's loader, which also writes the state file and removes patches."""
import contextlib
import fcntl
import shutil
import signal

import pytest

from support.device import MODES, Publisher, run, wait_until
from tinker.tinker_app import (
    LOADED,
    NO_STATE,
    NO_VERSION,
    OLD,
    SAFE_MODE,
    STATE_FILES,
    change_entries,
)


@pytest.fixture
def revoke(publisher):
    return lambda number: publisher.sign_command("revoke", "--package", OLD.package, "--number",
                                                 number)


@contextlib.contextmanager
def hide_from_daemon(tinker_device):
    """Suspends the daemon during the block, so that it sees only the final state."""
    tinker_device.device.wait_until_idle()
    tinker_device.device.daemon.send_signal(signal.SIGSTOP)
    yield
    tinker_device.device.daemon.send_signal(signal.SIGCONT)


def push_and_load(tinker_device, fix, number):
    tinker_device.device.push(fix.bundle)
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(fix)
    tinker_device.device.wait_for_state(number, "loaded")


@pytest.mark.parametrize("sdk, placeholder", [
    (24, "odex/tinker_classN.dex"), (26, "dex/oat/x86_64/tinker_classN.odex"),
    (28, "dex/oat/x86_64/tinker_classN.odex"), (29, None), (34, None)])
def test_the_loader_accepts_a_patch_with_verification_on(make_tinker_device, first, sdk,
                                                         placeholder):
    tinker_device = make_tinker_device(sdk=sdk)
    tinker_device.device.push(first.bundle)
    assert tinker_device.device.get_state(1) == "staged"
    directory = tinker_device.get_directory(first)
    if placeholder:
        assert (directory / placeholder).stat().st_size
    else:
        assert not list(directory.glob("**/oat")) and not (directory / "odex").exists()

    assert tinker_device.start() == LOADED
    assert tinker_device.output["code"][-1] == str(directory / "dex/tinker_classN.apk")
    assert tinker_device.output["resources"] == [str(directory / "res/resources.apk")]
    tinker_device.device.wait_for_state(1, "loaded")
    tinker_device.wait_for_versions(first.version, first.version)
    assert tinker_device.start_and_get_directory(":push") == directory


def test_compiled_code_is_preserved(make_tinker_device, first):
    tinker_device = make_tinker_device(sdk=26, abis="x86_64,x86")
    tinker_device.device.push(first.bundle)
    oat = tinker_device.get_directory(first) / "dex/oat"
    assert sorted(path.name for path in oat.iterdir()) == ["x86", "x86_64"]
    with hide_from_daemon(tinker_device):
        tinker_device.run_as_app(
            f"cd {oat}; rm -rf x86 x86_64/*; echo compiled > x86_64/tinker_classN.odex")
    tinker_device.device.push(first.bundle)
    assert (oat / "x86_64/tinker_classN.odex").read_text() == "compiled\n"
    assert (oat / "x86/tinker_classN.odex").stat().st_size


def test_secondary_processes_load_the_same_patch_as_the_main_one(tinker_device, first, second):
    push_and_load(tinker_device, first, 1)
    tinker_device.device.push(second.bundle)
    assert tinker_device.start_and_get_directory(":push") == tinker_device.get_directory(first)
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(second)
    tinker_device.device.wait_for_state(2, "loaded")
    assert tinker_device.start_and_get_directory(":push") == tinker_device.get_directory(second)
    assert (tinker_device.device.list_patch_dirs(tinker_device.app)
            == [tinker_device.get_directory(second)])


def test_a_patch_that_never_ran_is_replaced_without_leftovers(tinker_device, first, second):
    tinker_device.device.push(first.bundle)
    tinker_device.device.push(second.bundle)
    tinker_device.wait_for_versions("", second.version)
    assert (tinker_device.device.list_patch_dirs(tinker_device.app)
            == [tinker_device.get_directory(second)])


def test_lost_update_is_repaired(tinker_device, first, second):
    """The loader read the state before the second push, and writes it back after."""
    tinker_device.device.push(first.bundle)
    with hide_from_daemon(tinker_device):
        assert tinker_device.start() == LOADED
        written_back = (tinker_device.tinker / "patch.info").read_text()
    tinker_device.device.push(second.bundle)
    with hide_from_daemon(tinker_device):
        (tinker_device.tinker / "patch.info").write_text(written_back)
        tinker_device.run_as_app(f"rm -rf {tinker_device.get_directory(second)}")
    tinker_device.wait_for_versions(first.version, second.version)
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(second)


@pytest.mark.parametrize("name", STATE_FILES)
def test_state_truncated_by_a_power_loss_is_repaired(tinker_device, first, name):
    push_and_load(tinker_device, first, 1)
    tinker_device.run_as_app(f": > {name}")
    tinker_device.wait_for_versions(first.version, first.version)
    assert tinker_device.device.get_state(1) == "loaded"


def test_safe_mode_blocks_the_patch_until_it_is_unblocked(tinker_device, first):
    tinker_device.device.push(first.bundle)
    assert [tinker_device.start(crash=True) for _ in range(3)] == [LOADED, LOADED, SAFE_MODE]
    tinker_device.device.wait_for_state(1, "blocked")
    assert "safe mode" in tinker_device.device.get_row(1)["reason"]
    assert tinker_device.start_and_get_directory() is None

    tinker_device.device.restart()
    tinker_device.device.push(first.bundle, check=False)
    assert tinker_device.start_and_get_directory() is None
    assert tinker_device.device.get_state(1) == "blocked"
    assert not tinker_device.device.list_patch_dirs(tinker_device.app)

    tinker_device.device.run_ctl("unblock", OLD.package)
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(first)


@pytest.mark.parametrize("directory_too", [True, False])
def test_newer_safe_mode_falls_back_to_the_previous_patch(tinker_device, first, second,
                                                          directory_too):
    """Later releases delete the state file at once, and the directory a moment after."""
    tinker_device.device.push(first.bundle)
    push_and_load(tinker_device, second, 2)
    with hide_from_daemon(tinker_device):
        tinker_device.run_as_app("rm -rf patch_meta.info "
                                 + str(tinker_device.get_directory(second)) * directory_too)
    tinker_device.device.wait_for_state(2, "blocked")
    tinker_device.device.wait_for_state(1, "staged")
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(first)


def test_a_fix_does_not_inherit_failed_starts(tinker_device, first, second):
    push_and_load(tinker_device, first, 1)
    tinker_device.run_as_app(f"echo 2 > safemode_count_rec_{OLD.package}")
    tinker_device.device.push(first.bundle)
    assert list(tinker_device.tinker.glob("safemode_count_rec_*"))
    tinker_device.device.push(second.bundle)
    assert not list(tinker_device.tinker.glob("safemode_count_rec_*"))


def test_a_patch_that_the_loader_rejects_is_not_staged_in_a_loop(tinker_device, first):
    tinker_device.device.push(first.bundle)
    for _ in range(2):
        wait_until(lambda: (tinker_device.read_state("patch.info")
                            or {}).get("is_remove_new_version") == "0")
        assert tinker_device.start(TINKER_ID="another") not in (LOADED, NO_STATE)
    tinker_device.device.wait_for_state(1, "blocked")
    assert "without loading" in tinker_device.device.get_row(1)["reason"]
    assert tinker_device.start() == NO_STATE


def test_revoke_before_the_first_start(tinker_device, first, revoke):
    tinker_device.device.push(first.bundle)
    tinker_device.device.push(revoke(1))
    assert not tinker_device.device.list_patch_dirs(tinker_device.app)
    assert tinker_device.start() == NO_STATE


def test_revoke_leaves_a_running_patch_for_the_loader_to_remove(tinker_device, first, revoke):
    push_and_load(tinker_device, first, 1)
    tinker_device.device.push(revoke(1))
    assert tinker_device.get_directory(first).exists()
    assert tinker_device.read_state("patch_meta.info")["version_to_remove"] == first.version
    assert tinker_device.start_and_get_directory() is None
    assert not tinker_device.device.list_patch_dirs(tinker_device.app)
    tinker_device.wait_for_versions(None, None)
    assert tinker_device.device.get_state(1) == "revoked"


def test_revoke_falls_back_to_the_previous_patch(tinker_device, first, second, revoke):
    push_and_load(tinker_device, first, 1)
    push_and_load(tinker_device, second, 2)
    tinker_device.device.push(revoke(2))
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(first)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("command", ["revoke", "disable", "retire"])
def test_a_secondary_process_does_not_load_a_withdrawn_patch(
        make_tinker_device, publisher, first, revoke, mode, command, tmp_path):
    tinker_device = make_tinker_device(mode)
    tinker_device.device.trust(publisher, Publisher(tmp_path))
    tinker_device.device.push(first.bundle)
    assert tinker_device.start_and_get_directory() == tinker_device.start_and_get_directory(
        ":push") == tinker_device.get_directory(first)
    if command == "disable":
        tinker_device.device.run_ctl("disable", OLD.package)
    else:
        tinker_device.device.push(revoke(1) if command == "revoke"
                                  else publisher.sign_command("retire"))
    assert tinker_device.start(":push") == NO_VERSION
    # Running processes still use the files.
    assert (tinker_device.get_directory(first) / "res/resources.apk").exists()
    assert tinker_device.read_state("patch_meta.info")["is_remove_interpret_oat_dir"] == "1"
    assert tinker_device.start_and_get_directory() is None
    assert tinker_device.start(":push") == NO_STATE
    assert not tinker_device.device.list_patch_dirs(tinker_device.app)


@pytest.mark.parametrize("mode", MODES)
def test_a_secondary_process_does_not_load_a_revoked_patch_before_the_fallback(
        make_tinker_device, first, second, revoke, mode):
    tinker_device = make_tinker_device(mode)
    tinker_device.device.push(first.bundle)
    tinker_device.device.push(second.bundle)
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(second)
    tinker_device.device.push(revoke(2))
    assert tinker_device.start(":push") == NO_VERSION
    assert (tinker_device.get_directory(second) / "dex/tinker_classN.apk").exists()
    assert tinker_device.start_and_get_directory() == tinker_device.start_and_get_directory(
        ":push") == tinker_device.get_directory(first)
    assert (tinker_device.device.list_patch_dirs(tinker_device.app)
            == [tinker_device.get_directory(first)])


@pytest.mark.parametrize("mode", MODES)
def test_a_secondary_process_does_not_load_a_revoked_patch_before_its_successor(
        make_tinker_device, first, second, revoke, mode):
    tinker_device = make_tinker_device(mode)
    tinker_device.device.push(first.bundle)
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(first)
    tinker_device.device.push(second.bundle)
    tinker_device.device.restart()
    assert tinker_device.start_and_get_directory(":push") == tinker_device.start_and_get_directory(
        ":push") == tinker_device.get_directory(first)
    tinker_device.device.push(revoke(1))
    assert tinker_device.start(":push") == NO_VERSION
    assert (tinker_device.get_directory(first) / "res/resources.apk").exists()
    assert tinker_device.start_and_get_directory() == tinker_device.start_and_get_directory(
        ":push") == tinker_device.get_directory(second)


def test_enable_restores_the_patch_for_secondary_processes(tinker_device, first):
    push_and_load(tinker_device, first, 1)
    tinker_device.device.run_ctl("disable", OLD.package)
    tinker_device.device.run_ctl("enable", OLD.package)
    assert tinker_device.start_and_get_directory(":push") == tinker_device.get_directory(first)


def test_the_lock_cannot_block_the_revoke_of_a_patch_that_never_ran(tinker_device, first, second,
                                                                    revoke):
    push_and_load(tinker_device, first, 1)
    tinker_device.device.push(second.bundle)
    with open(tinker_device.tinker / "info.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        tinker_device.device.push(revoke(2))
        assert tinker_device.read_state("patch.info")["new"] == first.version


def test_disable_is_not_counted_as_a_failure(tinker_device, first):
    push_and_load(tinker_device, first, 1)
    for starts_meanwhile in (False, True):
        tinker_device.device.run_ctl("disable", OLD.package)
        assert not starts_meanwhile or tinker_device.start_and_get_directory() is None
        tinker_device.device.run_ctl("enable", OLD.package)
        assert tinker_device.start_and_get_directory() == tinker_device.get_directory(first)
        tinker_device.device.wait_for_state(1, "loaded")


def test_the_apps_own_patch_survives_a_revoke(tinker_device, upstream, base, first, second, revoke):
    directory = tinker_device.get_directory(first)
    upstream.install(base, first.patch, directory)
    shutil.copy(first.patch, directory / f"{directory.name}.apk")
    (tinker_device.tinker / "patch.info").write_text(f"old=\nnew={first.version}\ndir=odex\n")
    run("chown", "-R", tinker_device.app.get_uid(), tinker_device.tinker)
    assert tinker_device.start_and_get_directory() == directory

    tinker_device.device.push(second.bundle)
    tinker_device.wait_for_versions(first.version, second.version)
    tinker_device.device.push(revoke(2))
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(first)


def test_an_app_update_withdraws_the_patch(tinker_device, first):
    push_and_load(tinker_device, first, 1)
    tinker_device.app = tinker_device.device.install(change_entries(OLD, {}, version_code=2))
    wait_until(lambda: tinker_device.read_state("patch.info")["is_remove_new_version"] == "1")
    assert tinker_device.start_and_get_directory() is None


@pytest.mark.parametrize("after_a_failed_push", [False, True])
def test_the_lock_cannot_block_a_revoke(tinker_device, first, second, revoke, after_a_failed_push):
    push_and_load(tinker_device, first, 1)
    with open(tinker_device.tinker / "info.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        tinker_device.device.push(first.bundle)
        if after_a_failed_push:
            assert tinker_device.device.push(second.bundle, check=False).returncode == 1
            tinker_device.device.push(revoke(2))
        tinker_device.device.push(revoke(1))
        assert tinker_device.read_state("patch.info")["is_remove_new_version"] == "1"


def test_the_wait_for_the_lock_is_bounded(tinker_device, first, second):
    push_and_load(tinker_device, first, 1)
    with open(tinker_device.tinker / "info.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        pushed = tinker_device.device.push(second.bundle, check=False)
        assert pushed.returncode == 1 and "info.lock" in pushed.stdout + pushed.stderr
        assert tinker_device.read_state("patch.info")["new"] == first.version
    tinker_device.device.push(second.bundle)
    assert tinker_device.start_and_get_directory() == tinker_device.get_directory(second)


@pytest.mark.parametrize("name", [*STATE_FILES, "patchd.tinker"])
@pytest.mark.parametrize("make", ["ln -s ../victim", "mkfifo", "yes old=../.. | head -99 >"])
def test_unexpected_files_in_the_apps_directory_are_replaced(tinker_device, first, second, name,
                                                             make):
    tinker_device.device.push(first.bundle)
    with hide_from_daemon(tinker_device):
        tinker_device.run_as_app(f"echo mine > ../victim; {make} odd; mv -f odd {name}")
    tinker_device.device.push(second.bundle)
    tinker_device.wait_for_versions("", second.version)
    assert (tinker_device.tinker.parent / "victim").read_text() == "mine\n"


@pytest.mark.parametrize("mode", MODES)
def test_a_crashing_patch_cannot_block_its_revoke(make_tinker_device, first, revoke, mode):
    tinker_device = make_tinker_device(mode)
    tinker_device.device.push(first.bundle)
    assert tinker_device.start_and_get_directory(crash=True) == tinker_device.get_directory(first)
    tinker_device.device.push(revoke(1))
    assert tinker_device.start_and_get_directory(crash=True) is None


def test_handoff_reports_what_the_loader_did(make_tinker_device, first):
    tinker_device = make_tinker_device("handoff")
    tinker_device.device.push(first.bundle)
    assert tinker_device.device.get_state(1) == "ready"
    assert [tinker_device.start(crash=True) for _ in range(2)] == [LOADED, LOADED]
    tinker_device.device.wait_for_state(1, "loaded")
    assert tinker_device.start(crash=True) == SAFE_MODE
    assert tinker_device.start_and_get_directory() is None
    tinker_device.device.wait_for_state(1, "blocked")
    assert tinker_device.start_and_get_directory() is None
