"""Workloads that run the threads of the daemon and of the rebuild worker concurrently."""
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import wire
from support.device import get_program_path, wait_until
from support.sample import ANSWER, OLD, assemble_dex, read_entries

OTHER = OLD.copy_with(package="com.example.other")


def test_the_programs_are_instrumented():
    for name in "patchd", "patchctl":
        assert b"__tsan_write8" in get_program_path(name).read_bytes()


def build_large_dex(answer):
    """Returns a dex file large enough for its sections to be split among threads."""
    def format_method(serial):
        lines = "".join(f'.line {line}\nconst-string v0, "text {serial} {line}"\n'
                        f"invoke-static {{}}, Lcom/example/sample/Answer;->get()I\n"
                        for line in range(1, 11))
        return f".method static m{serial}()V\n.registers 1\n{lines}return-void\n.end method\n"

    classes = [f".class Lfiller/C{index};\n.super Ljava/lang/Object;\n"
               + "".join(format_method(index * 50 + serial) for serial in range(50))
               for index in range(120)]
    return assemble_dex(ANSWER, *classes, answer=answer)


def create_large_app(version):
    generator = random.Random(1)
    assets = {f"assets/{index}.png": generator.randbytes(600000) + bytes(version)
              for index in range(3)}
    return OLD.copy_with(native_answer=version,
                         entries={"classes2.dex": build_large_dex(version), **assets})


@pytest.fixture(scope="module")
def large(publisher):
    return publisher.pack(create_large_app(1), create_large_app(2), 1)


def test_a_large_patch_is_rebuilt(device, large):
    app = device.install(create_large_app(1))
    device.push(large)
    code, resources, _ = device.launch(app).files
    assert code.read_bytes() == build_large_dex(2)
    assert read_entries(resources)["assets/2.png"] == create_large_app(2).entries["assets/2.png"]


def test_a_rebuild_fails_while_other_threads_work(direct, large, publisher):
    direct.install(create_large_app(1))
    manifest, payload = wire.split_bundle(large.read_bytes())
    for number, at in enumerate(range(0, len(payload), len(payload) // 4), 1):
        manifest.patch.number = number
        damaged = payload[:at] + bytes(byte ^ 255 for byte in payload[at:at + 8]) + payload[at + 8:]
        with wire.Client(direct.socket) as client:
            rows = client.push(wire.build_bundle(manifest, damaged, publisher.key)).pushed.patches
        assert rows[0].state == wire.protocol_pb.STATE_FAILED


def test_concurrent_uploads_signed_commands_and_apps(device, publisher):
    """The payloads are large enough to trigger garbage collection and checkpoints, and produce no
    files."""
    def push(file):
        with wire.Client(device.socket) as client:
            assert client.push(file).HasField("pushed")

    def cycle(number):
        push(bundles[number])
        push(publisher.sign_command("revoke", "--package", OLD.package, "--number",
                                    number).read_bytes())

    device.install(OLD)
    other = device.install(OTHER)
    manifest, _ = wire.split_bundle(publisher.pack(OLD, OLD.copy_with(answer=1), 1).read_bytes())
    bundles = {}
    for manifest.patch.number in range(1, 7):
        bundles[manifest.patch.number] = wire.build_bundle(manifest, bytes(3 << 20), publisher.key)
    with ThreadPoolExecutor(3) as pool:
        cycles = pool.map(cycle, bundles)
        for number in 1, 2:
            device.push(publisher.pack(OTHER, OTHER.copy_with(answer=number), number))
            assert device.run_app(other) == number
        list(cycles)
    assert {row["state"] for row in device.get_status(OLD.package)} == {"revoked"}
    wait_until(lambda: (device.store / "patchd.db").stat().st_size < 8 << 20)
