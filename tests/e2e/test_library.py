"""libpatchd, as an app calls it."""
import os
import re
import signal
import socket
import subprocess

import pytest
from checks import corrupt_byte

from support import wire
from support.device import (
    CONFIRMED,
    SECONDARY_PROCESS,
    TIMEOUT_SECONDS,
    Publisher,
    get_uid_options,
    make_directory,
    run,
)
from support.sample import NEW, OLD

UNTRUSTED, TIMEOUT, UNREACHABLE = "5", "10", "11"


def test_an_app_without_a_daemon_or_a_patch_starts(device, app):
    device.stop()
    process = device.launch(app)
    assert (process.code, process.number) == (0, 0) and "cannot reach" in process.note


def test_an_app_whose_start_failed_may_still_report(direct):
    app = direct.install(OLD)
    app.apks[0].write_bytes(b"not a zip")
    process = direct.launch(app)
    assert process.code != 0 and "base.apk" in process.note
    process.report(CONFIRMED)
    assert process.call("end-siblings") == ["0"]


def test_a_hung_daemon_delays_a_start_only_until_the_timeout(device, app, fix):
    device.push(fix(1))
    device.run_app(app)
    device.daemon.send_signal(signal.SIGSTOP)
    process = device.launch(app, timeout_ms=200)
    assert process.number == 1 and "in time" in process.note
    process.report(CONFIRMED)
    assert process.call("submit", 100, device.share_file(fix(2)))[0] == TIMEOUT
    assert process.call("wait", 1, 100)[0] == TIMEOUT


def test_a_socket_owned_by_another_app_is_not_trusted(device, app, fix):
    device.stop()
    device.socket.parent.chmod(0o777)
    with socket.socket(socket.AF_UNIX) as impostor:
        with wire.switch_euid(10999):
            impostor.bind(str(device.socket))
            impostor.listen()
        device.socket.chmod(0o666)
        assert "held by uid 10999" in device.launch(app).note


def test_an_app_submits_a_bundle_and_is_notified(device, app, fix, revoke, tmp_path):
    listener, downloader = device.spawn(app), device.spawn(app)
    assert listener.call("wait", 0, 100) == [TIMEOUT, "no answer came in time", "0"]
    listener.send("wait", 0, TIMEOUT_SECONDS * 1000)
    foreign = Publisher(tmp_path).pack(OLD, NEW, 1)
    assert downloader.call("submit", 0, device.share_file(foreign))[0] == UNTRUSTED
    assert downloader.call("submit", 0, device.share_file(fix(1))) == ["0", ""]
    assert listener.receive() == ["0", "", "1"]
    assert device.run_app(app) == 1

    listener.send("wait", 1, TIMEOUT_SECONDS * 1000)
    device.push(revoke(1))
    assert listener.receive() == ["0", "", "0"]
    listener.send("wait", 0, TIMEOUT_SECONDS * 1000)
    device.stop()
    assert listener.receive()[0] == UNREACHABLE


def test_secondary_processes_follow_the_main_one_which_kills_outdated_ones(device, app, fix):
    device.push(fix(1))
    main = device.launch(app)
    main.report(CONFIRMED)
    device.push(fix(2))
    service = device.launch(app, flags=SECONDARY_PROCESS)
    assert service.number == 1
    main.kill()

    main = device.launch(app)
    assert main.number == 2 and main.call("end-siblings") == ["1"]
    assert service.process.wait(TIMEOUT_SECONDS) == -signal.SIGKILL
    assert main.call("end-siblings") == ["0"]


def test_processes_that_start_together_all_get_the_patch(device, app, large_fix):
    device.push(large_fix)
    processes = [device.spawn(app) for _ in range(6)]
    for process in processes:
        process.send("start", 0, TIMEOUT_SECONDS * 1000)
    assert [process.receive()[3] for process in processes] == ["1"] * 6


@pytest.mark.parametrize("corrupt", [corrupt_byte, lambda path: path.write_bytes(b""),
                                     lambda path: os.truncate(path, 20)])
def test_corrupt_state_files_mean_an_unpatched_start_and_are_rebuilt(device, app, fix, corrupt):
    device.push(fix(1))
    device.run_app(app)
    device.stop()
    for name in ("patchd.record", "patchd.health"):
        corrupt(device.get_data_dir(app) / "tinker" / name)
    assert device.run_app(app) == 0
    device.start()
    assert device.run_app(app) == 1


def test_files_of_art_and_tinker_are_tolerated(device, app, fix, revoke):
    device.push(fix(1))
    process = device.launch(app)
    process.call("close")
    foreign = make_directory(process.directory.with_name("patch-0badcafe"), 0o700, app.get_uid())
    (foreign / "patch-0badcafe.apk").write_bytes(b"carrier")
    for directory in ("dex/oat", "dex/oat/arm64"):
        make_directory(process.directory / directory, 0o700, app.get_uid())
    (process.directory / "dex/oat/arm64/classes2.odex").write_bytes(b"compiled")
    device.restart()
    assert device.run_app(app) == 1
    assert (process.directory / "dex/oat/arm64/classes2.odex").exists()
    device.push(revoke(1))
    device.run_app(app)
    assert device.list_patch_dirs(app) == [foreign]


def test_a_corrupt_cache_is_never_staged_and_is_rebuilt(handoff, fix):
    app = handoff.install(OLD)
    handoff.push(fix(1))
    [cached] = (handoff.store / "cache").rglob("*.dex")
    corrupt_byte(cached)
    first = handoff.launch(app)
    assert first.number == 0 and "damaged" in first.note
    first.call("close")
    assert handoff.run_app(app) == 1


# The system calls that libpatchd may use. Each, or its *at form, is in bionic's SYSCALLS.TXT or its
# allowlists from Android 8 on.
ALLOWED_CALLS = set("""
    access brk clock_gettime close connect faccessat faccessat2 fcntl flock fstat fsync getdents64
    getpid getsockopt kill lseek madvise mkdirat mmap mprotect munmap newfstatat openat poll pread64
    pwrite64 read recvmsg renameat rt_sigaction sendfile sendto setsockopt socket sync_file_range
    sigaltstack unlinkat write exit_group clone eventfd2 futex gettid rt_sigprocmask
""".split())


def test_the_library_keeps_to_calls_that_androids_filter_allows(handoff, fix):
    app = handoff.install(OLD)
    handoff.push(fix(1))
    trace = handoff.get_data_dir(app) / "trace"
    # A proven patch, so that the start creates the monitor thread.
    assert [handoff.run_app(app) for _ in range(3)] == [1, 1, 1]
    script = (f"start 0 60000\nreport 1\nend-siblings\nsubmit 0 {handoff.share_file(fix(2))}\n"
              "wait 1 60000\nclose\nstart 0 60000\n")
    result = subprocess.run(
        ["strace", "-o", trace, handoff.install_program("app"), handoff.socket, app.package,
         handoff.get_data_dir(app), handoff.get_data_dir(app, 0, "user_de"), *app.apks],
        input=script, text=True, capture_output=True, check=True, **get_uid_options(app.get_uid()))
    assert result.stdout.splitlines()[-1].split("\t")[3] == "2"
    after_start_up = trace.read_text().split('read(0, "start', 1)[1]
    calls = set(re.findall(r"^(\w+)\(", after_start_up, re.MULTILINE))
    # glibc's pthread_create tries clone3 first; bionic's uses clone.
    assert {"sendfile", "eventfd2"} <= calls and calls - {"clone3"} - ALLOWED_CALLS == set()


def test_the_library_exports_only_its_interface():
    directory = f"{os.environ['PATCHD_BUILD']}/client/lib"
    for listing in (["--dynamic", f"{directory}/libpatchd.so"], [f"{directory}/libpatchd.a"]):
        symbols = run("nm", "--extern-only", "--defined-only", "--just-symbols", *listing).stdout
        names = [name for name in symbols.split() if not name.startswith("__odr_asan")]
        assert "patchd_start" in names
        assert [name for name in names if not re.match("patchd_[a-z]", name)] == []
