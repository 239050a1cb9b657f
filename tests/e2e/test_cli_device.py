"""The output and exit status of the device commands, against the real daemon."""
import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest

from support.device import CONFIRMED, FAILED, LOADED, Device, Publisher, get_program_path, run
from support.sample import OLD

PATCH_1 = ["--package", OLD.package, "--number", 1]


@pytest.fixture(scope="module")
def fixes(publisher):
    return {number: publisher.pack(OLD, OLD.copy_with(answer=41 + number), number)
            for number in (1, 2)}


@pytest.fixture
def app(direct):
    return direct.install(OLD)


@contextlib.contextmanager
def start_waiting_push(device, bundle, state, *options):
    """Starts a push that waits for `state`, and returns the process once it is waiting."""
    with subprocess.Popen([get_program_path("patchctl"), "push", bundle, "--wait", state, *options,
                           "--socket", device.socket], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as push:
        try:
            assert "waiting until" in push.stderr.readline()
            yield push
        finally:
            push.kill()


def block_patch(device, app):
    for _ in range(3):
        process = device.launch(app)
        process.report(FAILED, "boom")
        process.kill()


def test_push_prints_the_result_and_the_next_step(device, fixes):
    app = device.install(OLD)
    result = device.push(fixes[1])
    assert result.stderr == "" and f"next: restart {OLD.package}" in result.stdout
    if device.mode == "direct":
        [staged] = device.list_patch_dirs(app)
        assert f"staged for user 0 in /{staged.relative_to(device.root)}" in result.stdout
    else:
        assert "patch 1 is ready" in result.stdout
    device.run_app(app)
    again = device.push(fixes[1]).stdout
    assert "patch 1 is confirmed" in again and "next:" not in again


def test_progress_is_shown_on_a_terminal(direct, app, fixes):
    terminal, stderr = pty.openpty()
    subprocess.run([get_program_path("patchctl"), "push", fixes[1], "--socket", direct.socket],
                   stdout=subprocess.DEVNULL, stderr=stderr, check=True)
    os.close(stderr)
    output = b""
    # A terminal returns one write at a time, and EIO after the last.
    with open(terminal, "rb", buffering=0) as screen, pytest.raises(OSError):
        while chunk := screen.read(4096):
            output += chunk
    assert re.fullmatch(rb"\r100% of \d+ KiB sent.*\r +\r", output)


def test_a_stored_but_inactive_patch_succeeds_with_a_reason(direct, fixes):
    assert direct.push(fixes[2], check=False).returncode == 1
    assert re.search("patch 2 is stored.*: .*not installed", direct.push(fixes[2], "--hold").stdout)
    direct.install(OLD)
    direct.wait_for_state(2, "staged")
    assert re.search("patch 1 is superseded.*: patch 2 is newer", direct.push(fixes[1]).stdout)


def test_a_refusal_goes_to_stderr_alone(direct, app, tmp_path):
    bundle = Publisher(tmp_path).pack(OLD, OLD.copy_with(answer=42), 1)
    for options in [], ["--json"]:
        result = direct.push(bundle, *options, check=False)
        assert (result.returncode, result.stdout) == (1, "") and "trust" in result.stderr


def test_a_patch_that_cannot_be_staged_fails_the_push(direct, app, fixes):
    (direct.get_data_dir(app) / "tinker").symlink_to("/nonexistent")
    result = direct.push(fixes[1], "--json", check=False)
    [row] = json.loads(result.stdout)["patches"]
    assert (result.returncode, row["state"]) == (1, "failed") and row["reason"] in result.stderr


def test_files_that_are_not_bundles_are_rejected(direct, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").touch()
    for name, words in (("absent", "No such file"), ("pipe", "not a regular file"),
                        (".", "not a regular file"), ("empty", "bundle")):
        result = direct.push(tmp_path / name, check=False)
        assert result.returncode == 1 and words in result.stderr


def test_status_as_json_and_as_a_table(direct, app, fixes, publisher):
    assert direct.run_ctl("status").stdout == "no patches\n"
    assert json.loads(direct.run_ctl("status", "--json").stdout) == {"patches": []}
    direct.push(fixes[1])
    direct.push(fixes[2])
    direct.run_ctl("revoke", "--key", publisher.key, *PATCH_1)
    rows = {row["number"]: row for row in direct.get_status()}
    base = rows[2]["base"]
    assert re.fullmatch("[0-9a-f]{8}", base) and rows[2] == {
        "device": str(direct.socket), "package": OLD.package, "version_code": 1, "base": base,
        "number": 2, "key": publisher.key_id, "user": 0, "state": "staged",
        "reason": rows[2]["reason"]}
    assert "next cold start" in rows[2]["reason"]
    assert (rows[1]["user"], rows[1]["state"]) == (None, "revoked")
    heading, *lines = direct.run_ctl("status", OLD.package).stdout.splitlines()
    assert {line[heading.index("STATE"):].split()[0] for line in lines} == {"staged", "revoked"}
    assert direct.get_status("com.example.other") == []


def test_log_as_json_and_as_a_table(direct, app, fixes):
    direct.push(fixes[1], uid=2000)
    entry = json.loads(direct.run_ctl("log", OLD.package, "--json").stdout)["entries"][0]
    assert (entry["event"], entry["number"], entry["uid"]) == ("received", 1, 2000)
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(entry["time"]))
    line = direct.get_log(OLD.package).splitlines()[1]
    assert line.startswith(when) and line.endswith(entry["message"])


def test_wait_returns_only_when_the_state_is_reached(device, fixes):
    app = device.install(OLD)
    device.add_user(10)
    with start_waiting_push(device, fixes[1], "confirmed") as push:
        process = device.launch(app)
        process.report(LOADED)
        device.push(fixes[1], "--wait", "loaded")
        assert push.poll() is None
        process.report(CONFIRMED)
        assert "patch 1 is confirmed for user 0" in push.communicate()[0] and push.returncode == 0


def test_wait_for_a_build_that_is_not_installed_yet(direct, fixes):
    with start_waiting_push(direct, fixes[1], "staged", "--hold") as push:
        direct.install(OLD)
        assert "patch 1 is staged" in push.communicate()[0] and push.returncode == 0


@pytest.mark.parametrize("state", ["superseded", "revoked", "disabled", "blocked"])
def test_a_wait_for_an_unreachable_state_fails(direct, app, fixes, publisher, state):
    with start_waiting_push(direct, fixes[1], "confirmed") as push:
        {"superseded": lambda: direct.push(fixes[2]),
         "revoked": lambda: direct.run_ctl("revoke", "--key", publisher.key, *PATCH_1),
         "disabled": lambda: direct.run_ctl("disable", OLD.package),
         "blocked": lambda: block_patch(direct, app)}[state]()
        assert re.search(f"will not be confirmed; it is {state}.*: .", push.communicate()[1])
        assert push.returncode == 1


def test_a_wait_times_out(direct, app, fixes):
    direct.push(fixes[1])
    result = direct.push(fixes[1], "--wait", "loaded", "--timeout", 3, check=False)
    assert result.returncode == 1 and "not loaded in time" in result.stderr


def test_disable_enable_and_unblock(direct, app, fixes):
    direct.push(fixes[1])
    assert "runs its installed code" in direct.run_ctl("disable", OLD.package).stdout
    assert direct.run_app(app) == 0
    assert "patch 1 is staged" in direct.run_ctl("enable", OLD.package).stdout
    block_patch(direct, app)
    assert direct.run_app(app) == 0
    assert "patch 1 is staged" in direct.run_ctl("unblock", OLD.package).stdout
    assert direct.run_app(app) == 1


def test_the_later_rollout_command_wins_unless_a_sequence_overrides_it(direct, app, publisher):
    direct.push(publisher.pack(OLD, OLD.copy_with(answer=42), 1, "--rollout", 0))
    earlier = publisher.sign_command("rollout", *PATCH_1, "--percent", 100)
    time.sleep(0.002)
    direct.push(publisher.sign_command("rollout", *PATCH_1, "--percent", 0))
    assert direct.push(earlier, check=False).returncode == 1
    widen = ["rollout", "--key", publisher.key, *PATCH_1, "--percent", 100]
    assert direct.run_ctl(*widen, "--sequence", 7, check=False).returncode == 1
    assert direct.get_state(1) == "stored"
    assert "patch 1 is staged" in direct.run_ctl(*widen).stdout


def test_retire(direct, app, fixes, publisher):
    direct.push(fixes[1])
    assert publisher.key_id in direct.run_ctl("retire", "--key", publisher.key, "--hold").stdout
    assert direct.run_app(app) == 0


def test_doctor(direct, app):
    healthy = direct.run_ctl("doctor").stdout
    assert {"connection", "mode", "keys", "packages", "storage", "policy"} <= {
        line.split()[0] for line in healthy.splitlines()}
    as_app = direct.run_ctl("doctor", uid=app.get_uid(), check=False)
    assert as_app.returncode == 1 and "connect as root or shell" in as_app.stdout
    with Device() as keyless:
        result = keyless.start().run_ctl("doctor", check=False)
    assert result.returncode == 1 and re.search("keys +MEND", result.stdout)


def test_a_hung_or_stopped_daemon_is_reported(direct):
    direct.daemon.send_signal(signal.SIGSTOP)
    assert "not responding" in direct.run_ctl("status", "--timeout", 1, check=False).stderr
    direct.stop()
    result = run(get_program_path("patchctl"), "--socket", direct.socket, "status", check=False)
    assert result.returncode == 1 and "patchd is not running" in result.stderr
