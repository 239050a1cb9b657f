"""The socket protocol, through an independent client generated from the .proto files."""
import fcntl
import os
import signal
import socket
import struct
import subprocess

import pytest

from support import wire
from support.device import SHELL, SYSTEM, TIMEOUT_SECONDS, Device, get_program_path, run, wait_until
from support.sample import OLD

State = wire.protocol_pb.State
MALFORMED, UNSUPPORTED, LIMIT, DENIED = 2, 3, 4, 6
OTHER = OLD.copy_with(package="com.example.other")


def test_an_independent_client_pushes_a_bundle_that_it_signed(direct, fix, publisher):
    app = direct.install(OLD)
    bundle = wire.build_bundle(*wire.split_bundle(fix(1).read_bytes()), publisher.key)
    with wire.Client(direct.socket, uid=SHELL) as client:
        assert (client.welcome.version, client.welcome.is_operator) == (1, True)
        [row] = client.push(bundle).pushed.patches
        assert (row.number, row.state, row.user) == (1, State.STATE_STAGED, 0)
        assert direct.list_patch_dirs(app) == [direct.root / row.directory.lstrip("/")]
        assert list(client.call(status={}).status.patches) == [row]
        assert [entry.event for entry in client.call(log={}).log.entries] == ["received", "staged"]


def test_the_handshake_comes_first_and_negotiates_the_version(direct):
    with wire.Client(direct.socket, hello=False) as client:
        assert "hello" in client.call(status={}).error.message
        with pytest.raises(EOFError):
            client.receive()
    with wire.Client(direct.socket, hello=False) as client:
        assert client.call(hello={"version": 99}).welcome.version == 1
        assert client.call().error.code == UNSUPPORTED
        assert client.call(data=b"x").error.code == MALFORMED
        assert client.call(status={}).HasField("status")


@pytest.mark.parametrize("frame, code", [(struct.pack("<I", 1 << 31), LIMIT),
                                         (struct.pack("<I", 2) + b"\xff\xff", MALFORMED)])
def test_a_bad_frame_closes_only_its_connection(direct, frame, code):
    with wire.Client(direct.socket) as other_client, wire.Client(direct.socket) as client:
        client.socket.sendall(frame)
        assert client.receive().error.code == code
        assert other_client.call(status={}).HasField("status")


def test_requests_may_be_pipelined_and_fragmented(direct):
    frames = wire.encode_frame(hello={"version": 1}) + wire.encode_frame(status={}) * 20
    with wire.Client(direct.socket, hello=False) as client:
        for at in range(0, len(frames), 7):
            client.socket.sendall(frames[at:at + 7])
        kinds = [client.receive().WhichOneof("body") for _ in range(21)]
    assert kinds == ["welcome"] + ["status"] * 20


def test_pipelined_requests_do_not_starve_other_peers(direct):
    denied = wire.encode_frame(status={"package": OLD.package})
    with wire.Client(direct.socket, 10001) as busy_client, wire.Client(direct.socket,
                                                                       10002) as other_client:
        direct.daemon.send_signal(signal.SIGSTOP)
        busy_client.socket.sendall(denied * 40)
        other_client.socket.sendall(denied)
        direct.daemon.send_signal(signal.SIGCONT)
        assert {busy_client.receive().error.code for _ in range(40)} == {DENIED}
    with wire.Client(direct.socket) as operator:
        assert 10002 in [entry.uid for entry in operator.call(log={}).log.entries[:4]]


def test_an_interrupted_upload_resumes_even_after_a_restart(device, app, large_fix):
    bundle = large_fix.read_bytes()
    head = wire.get_head_size(bundle)
    with wire.Client(device.socket) as client:
        client.offer(bundle)
        client.send_data(bundle[head:head + 2 * wire.CHUNK + 5])
        client.socket.shutdown(socket.SHUT_WR)
        assert client.socket.recv(1) == b""
    assert device.get_status() == []
    device.restart()
    with wire.Client(device.socket) as client:
        assert client.offer(bundle).proceed.offset == head + 2 * wire.CHUNK
    device.push(large_fix)
    assert device.run_app(app) == 1


def test_an_app_sees_and_affects_only_its_own_package(device, app, fix, revoke, publisher):
    other = device.install(OTHER)
    device.push(fix(1))
    assert [row["package"] for row in device.get_status(uid=app.get_uid())] == [app.package]
    assert device.get_status(uid=other.get_uid()) == []
    assert app.package not in device.get_log(uid=other.get_uid())
    for command in (["status", app.package], ["log", app.package], ["doctor"],
                    ["push", device.share_file(fix(2))], ["push", device.share_file(revoke(1))],
                    ["push", device.share_file(publisher.sign_command("retire"))]):
        assert device.run_ctl(*command, uid=other.get_uid(), check=False).returncode == 1
    for command in ("disable", "enable", "unblock"):
        assert ("operator"
                in device.run_ctl(command, app.package, uid=app.get_uid(), check=False).stderr)
    with wire.Client(device.socket, uid=other.get_uid()) as client:
        failure_report = {"package": app.package,
                          "health": {"patches": [{"number": 1, "blocked": True}]}}
        assert client.call(report=failure_report).error.code == DENIED
        assert client.call(start={"report": failure_report}).error.code == DENIED
        assert client.call(watch={"package": app.package}).error.code == DENIED
    assert device.run_app(app) == 1


def test_the_system_uid_alone_grants_no_operator_rights(device, app, fix):
    device.replace_file(device.trusted_keys.with_name("operator_domains"), "system_server\n")
    assert device.push(fix(1), uid=SYSTEM, check=False).returncode == 1
    device.push(fix(1), uid=SHELL)


@pytest.mark.parametrize("uid", [99001, 1090000, 20100])
def test_isolated_uids_are_rejected(direct, uid):
    with wire.Client(direct.socket, uid=uid, hello=False) as client:
        assert client.receive().error.code == DENIED


def test_descriptors_are_read_only_and_for_the_owner_alone(handoff, fix):
    app, other = handoff.install(OLD), handoff.install(OTHER)
    handoff.push(fix(1))
    with wire.Client(handoff.socket, uid=app.get_uid()) as client:
        start = {"report": {"package": app.package}, "timeout_ms": 10000}
        [patch] = client.call(start=start).assignment.record.patches
        fetch = {"package": app.package, "directory": patch.directory, "path": patch.files[0].path}
        assert client.call(fetch=fetch).HasField("done")
        [descriptor] = client.passed
        assert fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        assert os.read(descriptor, 4) == b"dex\n"
        os.close(descriptor)
        assert client.call(fetch={**fetch, "path": "../../../../patchd.db"}).HasField("error")
        assert len(client.passed) == 1
    for uid in (other.get_uid(), 0):
        with wire.Client(handoff.socket, uid=uid) as client:
            assert client.call(fetch=fetch).error.code == DENIED and not client.passed


def test_one_uid_cannot_take_all_connections(direct):
    app = direct.install(OLD)
    clients = [wire.Client(direct.socket, uid=app.get_uid()) for _ in range(32)]
    with wire.Client(direct.socket, uid=app.get_uid(), hello=False) as one_more:
        assert one_more.receive().error.code == LIMIT
    assert direct.get_status() == []
    for client in clients:
        client.socket.close()


def test_an_apps_refusals_cannot_flood_the_log(direct, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    for _ in range(300):
        with wire.Client(direct.socket, uid=app.get_uid()) as client:
            client.push(b"junk")
    log = direct.get_log()
    assert "received" in log and 1 < log.count("refused") <= 100


def is_serving(name):
    return run(get_program_path("patchctl"), "status", "--socket", name,
               check=False).returncode == 0


@pytest.mark.parametrize("kind", ["path", "abstract", "init"])
def test_every_socket_type_is_served(kind, tmp_path):
    with Device() as device, socket.socket(socket.AF_UNIX) as from_init:
        name = f"@{device.root}" if kind == "abstract" else str(device.root / "elsewhere")
        command, options = device.get_command() + ["--socket", name], {}
        if kind == "init":
            from_init.bind(name)
            command = device.get_command()
            options = {"pass_fds": [from_init.fileno()],
                       "env": {**os.environ, "ANDROID_SOCKET_patchd": str(from_init.fileno())}}
        daemon = subprocess.Popen(command, **options)
        try:
            wait_until(lambda: is_serving(name))
            assert not device.socket.exists()
        finally:
            daemon.terminate()
        assert daemon.wait(TIMEOUT_SECONDS) == 0
        assert os.path.exists(name) == (kind == "init")


def test_a_second_daemon_does_not_disturb_the_first(direct):
    assert "already in use" in run(*direct.get_command(), check=False).stderr
    second = run(*direct.get_command(), "--socket", direct.root / "second", check=False)
    assert second.returncode == 1 and "another patchd" in second.stderr
    assert direct.get_status() == []


@pytest.mark.parametrize("options", [["--mode", "fast"], ["--sdk", "x"], ["stray"], ["--trust"]])
def test_bad_options_are_usage_errors(options):
    assert run(get_program_path("patchd"), *options, check=False).returncode == 2


def test_the_log_reaches_logcat():
    with Device() as device, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as logd:
        logd.bind(str(device.socket.with_name("logdw")))
        device.start()
        assert logd.recv(4096)[12:].startswith(b"patchd\0")
