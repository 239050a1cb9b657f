"""Signed commands (revoke, retire and rollout), and disable, which needs no key."""
import base64
import shutil
import signal

import pytest
from checks import assert_refused, get_state_after_push

from support.device import CONFIRMED, Publisher, wait_until
from support.sample import OLD


def test_revoke_falls_back_to_the_previous_patch_and_then_to_none(device, app, fix, revoke):
    for number in (1, 2):
        device.push(fix(number))
        assert device.run_app(app) == number
    device.push(revoke(2))
    assert device.get_state(2) == "revoked" and "needs a restart" in device.get_row(2)["reason"]
    assert device.get_state(1) == "staged"
    assert "last started with patch 2" in device.get_row(1)["reason"]
    assert device.run_app(app) == 1
    assert "restart" not in device.get_row(2)["reason"]
    device.push(revoke(1))
    assert device.run_app(app) == 0
    assert device.list_patch_dirs(app) == []
    assert device.get_log().count("for user 0: a signed command revoked it") == 2


def test_revoke_falls_back_to_a_patch_that_never_ran(device, app, fix, revoke):
    device.push(fix(2))
    assert "superseded" in device.push(fix(1)).stdout
    assert device.run_app(app) == 2
    device.push(revoke(2))
    assert device.run_app(app) == 1


def test_a_revoke_applies_before_its_patch_and_survives_a_restart_and_key_removal(device, app, fix,
                                                                            publisher, tmp_path):
    spare = Publisher(tmp_path)
    device.trust(publisher, spare)
    device.push(spare.sign_command("revoke", "--package", app.package, "--number", 1))
    device.push(spare.sign_command("retire"))
    device.trust(publisher)
    device.restart(signal.SIGKILL)
    assert_refused(device, fix(1), "revoked for good")


def test_a_revoke_works_without_the_daemon_once_it_was_delivered(direct, fix, revoke):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.push(revoke(1))
    direct.stop()
    assert direct.run_app(app) == 0


def test_a_patch_in_use_stays_until_its_process_ends(device, app, fix, revoke):
    device.push(fix(1))
    holder = device.launch(app)
    holder.report(CONFIRMED)
    device.push(revoke(1))
    for number in (2, 3, 4):
        device.push(fix(number))
        assert device.run_app(app) == number
    assert all(path.is_file() for path in holder.files)
    holder.kill()
    device.run_app(app)
    assert not holder.directory.exists() and len(device.list_patch_dirs(app)) == 2


def test_the_fallback_is_the_last_confirmed_patch(direct, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    good = direct.launch(app)
    good.report(CONFIRMED)
    good.kill()
    for number in (2, 3, 4):
        direct.push(fix(number))
    assert good.directory.exists() and len(direct.list_patch_dirs(app)) == 2


def test_a_key_retires_itself_and_the_spare_key_replaces_it(device, app, fix, publisher, tmp_path):
    first = Publisher(tmp_path)
    device.trust(first, publisher)
    device.push(first.pack(OLD, OLD.copy_with(answer=101), 1))
    assert device.run_app(app) == 1
    device.push(first.sign_command("retire"))
    assert device.get_state(1) == "revoked" and device.run_app(app) == 0

    device.restart()
    assert_refused(device, first.pack(OLD, OLD.copy_with(answer=9), 9), "retired")
    signed_command = first.sign_command("revoke", "--package", app.package, "--number", 2)
    assert_refused(device, signed_command, "retired")
    # The same patch, signed again with the spare key.
    device.push(fix(1))
    assert device.run_app(app) == 1


@pytest.mark.parametrize("withdrawal", ["retire", "remove"])
@pytest.mark.parametrize("push_signed_command", [("old", "new", "old"), ("new", "old")])
def test_a_replay_does_not_undo_a_new_signature(device, app, fix, publisher, tmp_path, withdrawal,
                                                push_signed_command):
    old_publisher = Publisher(tmp_path)
    device.trust(old_publisher, publisher)
    bundles = {"old": old_publisher.pack(OLD, OLD.copy_with(answer=101), 1), "new": fix(1)}
    for name in push_signed_command:
        device.push(bundles[name])
    if withdrawal == "retire":
        device.run_ctl("retire", "--key", old_publisher.key)
    else:
        device.trust(publisher)
    assert device.run_app(app) == 1 and device.get_row(1)["key"] == publisher.key_id
    # A rebuild verifies the stored bundle against the remaining key.
    device.run_ctl("disable", app.package)
    assert device.run_app(app) == 0
    device.run_ctl("enable", app.package)
    assert device.run_app(app) == 1


@pytest.mark.parametrize("restarts", [False, True])
def test_a_read_error_on_trusted_keys_withdraws_nothing_and_is_retried(device, app, fix, publisher,
                                                                       tmp_path, restarts):
    device.push(fix(1))
    device.run_app(app)
    # Reading a directory fails with EISDIR. Replacing the link's target raises no watched event.
    target = device.root / "keys"
    target.mkdir()
    link = device.root / "link"
    link.symlink_to(target)
    link.rename(device.trusted_keys)
    if restarts:
        device.restart()
    assert "cannot read" in device.run_ctl("doctor", check=False).stdout
    assert device.run_app(app) == 1
    assert device.push(fix(2), check=False).returncode == (1 if restarts else 0)
    device.replace_file(device.root / "new_keys", f"{Publisher(tmp_path).public_key} *\n")
    target.rmdir()
    (device.root / "new_keys").rename(target)
    wait_until(lambda: "no longer trusts" in device.get_row(1)["reason"])
    assert device.run_app(app) == 0


def test_a_key_is_found_among_many_and_the_first_line_of_an_id_wins(direct, fix, publisher):
    direct.install(OLD)
    key_id = base64.b64decode(publisher.public_key)[2:10]
    lines = [base64.b64encode(b"Ed" + each + bytes(32)).decode()
             for each in [*(index.to_bytes(8) for index in range(100_000)), key_id]]
    lines.insert(50_000, publisher.public_key)
    direct.replace_file(direct.trusted_keys, "".join(f"{line} *\n" for line in lines))
    direct.push(fix(1))
    assert "line 100002: an earlier line" in direct.run_ctl("doctor", check=False).stdout


def test_removing_a_key_withdraws_its_patches_until_it_is_restored(device, app, fix, publisher):
    device.push(fix(1))
    device.run_app(app)
    device.trust()
    assert device.run_app(app) == 0
    assert "no longer trusts" in device.get_row(1)["reason"] and not device.list_patch_dirs(app)
    device.trust(publisher)
    assert device.run_app(app) == 1


def test_keys_are_watched_even_if_their_directory_is_created_later(direct, fix, publisher):
    app = direct.install(OLD)
    direct.push(fix(1))
    shutil.rmtree(direct.root / "system/etc")
    wait_until(lambda: not direct.list_patch_dirs(app))
    direct.trusted_keys.parent.mkdir(parents=True)
    direct.trust(publisher)
    wait_until(lambda: direct.list_patch_dirs(app))


@pytest.mark.parametrize("text", [
    "\ufeff{key} com.example.*\r\n",
    "# keys\n\n  {key}\t com.example.sample   # ours\n",
    "untrusted comment: minisign public key\n{key} a.b, com.example.*",
    "# keys\r{key} com.example.*\r",
    "nonsense\n{key} com.example.*\n",
])
def test_trusted_keys_is_parsed_leniently(direct, fix, publisher, text):
    direct.install(OLD)
    direct.replace_file(direct.trusted_keys, text.format(key=publisher.public_key))
    direct.push(fix(1))


@pytest.mark.parametrize("text, encoding, cause", [
    ("{key}\n", "utf-8", "line 1: the key has no package patterns"),
    ("\r\n{key} com/example\r\n", "utf-8", "line 2: 'com/example' is not a package pattern"),
    ("{key} *\r\n", "utf-16", "UTF-16"),
])
def test_a_bad_trusted_keys_file_is_explained(direct, fix, publisher, text, encoding, cause):
    direct.install(OLD)
    direct.replace_file(direct.trusted_keys, text.format(key=publisher.public_key).encode(encoding))
    assert_refused(direct, fix(1), cause)


def test_disable_returns_the_app_to_its_installed_code(device, app, fix):
    device.push(fix(1))
    device.run_app(app)
    device.run_ctl("disable", app.package)
    device.restart()
    assert device.push(fix(2), check=False).returncode == 1
    assert device.get_state(2) == "disabled" and device.run_app(app) == 0
    assert "disabled" in device.get_log(app.package)
    device.run_ctl("enable", app.package)
    assert device.run_app(app) == 2
    assert device.run_ctl("disable", "com.example.smaple", check=False).returncode == 1


@pytest.fixture
def rollout(publisher):
    def make(percent, sequence):
        return publisher.sign_command("rollout", "--package", OLD.package, "--number", 1,
                                      "--percent", percent, "--sequence", sequence)
    return make


def test_a_rollout_reaches_a_device_at_its_own_stable_percentage(device, app, fix, rollout):
    device.push(fix(1, "--rollout", "0"))
    reason = device.get_row(1)["reason"]
    threshold = int(reason.split()[-1].rstrip("%"))
    device.restart()
    assert device.get_row(1)["reason"] == reason
    device.push(rollout(threshold - 1, 1))
    assert device.run_app(app) == 0
    device.push(rollout(threshold, 2))
    assert device.get_state(1) == get_state_after_push(device) and device.run_app(app) == 1


def test_a_halt_stops_new_adoption_and_no_replay_undoes_it(device, app, fix, rollout):
    widen = rollout(100, 1)
    device.push(widen)
    device.push(rollout(0, 2))
    device.push(fix(1))
    for outdated in (widen, rollout(100, 2)):
        assert "stays at 0%" in device.push(outdated, check=False).stderr
    assert device.get_state(1) == "stored" and device.run_app(app) == 0


def test_a_halt_withdraws_nothing(device, app, fix, rollout):
    device.push(fix(1))
    device.run_app(app)
    device.push(rollout(0, 1))
    device.restart()
    assert device.run_app(app) == 1


def test_rollouts_are_distributed_over_devices(direct, fix):
    direct.install(OLD)
    direct.push(fix(1, "--rollout", "0"))
    reasons = set()
    for secret in range(1, 13):
        direct.stop()
        (direct.store / "device_secret").write_bytes(bytes([secret]) * 16)
        reasons.add(direct.start().get_row(1)["reason"])
    assert len(reasons) >= 9
