"""Input over a limit is rejected with a clear error, before the data is read or allocated.

The daemon and its workers run under a memory limit. tests/arm also runs this on 32-bit ARM.
"""
import resource
import struct
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import wire
from support.device import Device, get_program_path
from support.sample import OLD, compile_library

LIMIT, TIMEOUT = 4, 10
CAP_MIB = 192
OVERHEAD_MIB = 160  # a sanitizer's quarantine, or qemu's translated code
ELF_MACHINE = slice(18, 20)
[recipe_pb] = wire.generate_modules("recipe")


def get_memory_limit_prefix():
    """Returns a command prefix that limits the memory of the daemon and its workers."""
    binary = get_program_path("patchd").read_bytes()
    if b"__asan_init" in binary:
        return ["env", f"ASAN_OPTIONS=max_allocation_size_mb={CAP_MIB}"
                f":hard_rss_limit_mb={CAP_MIB + OVERHEAD_MIB}"]
    is_emulated = binary[ELF_MACHINE] != Path(sys.executable).read_bytes()[ELF_MACHINE]
    # qemu reserves the guest's whole address space.
    return ["prlimit",
            f"--data={CAP_MIB + OVERHEAD_MIB << 20}" if is_emulated else f"--as={CAP_MIB << 20}"]


@pytest.fixture
def capped(publisher):
    with Device() as device:
        device.trust(publisher)
        device.install(OLD)
        device.start(get_memory_limit_prefix())
        yield device
        device.get_status()


def assert_past_limit(reply, words):
    assert reply.error.code == LIMIT and words in reply.error.message, reply


def offer(device, head, size):
    with wire.Client(device.socket) as client:
        return client.call(push={"head": head, "size": size})


@pytest.mark.parametrize("size", [(257 << 10) + 1, 1 << 31, (1 << 32) - 4, (1 << 32) - 1])
def test_request_size_limit(capped, size):
    with wire.Client(capped.socket) as client:
        client.socket.sendall(struct.pack("<I", size))
        assert_past_limit(client.receive(), f"263168 bytes, and this one claims {size}")


@pytest.mark.parametrize("size", [(255 << 10) + 1, (1 << 32) - 88, (1 << 32) - 1])
def test_manifest_size_limit(capped, fix, size):
    head = fix(1).read_bytes()[:84] + struct.pack("<I", size)
    assert_past_limit(offer(capped, head, 88 + size), f"the manifest has {size} bytes")


@pytest.mark.parametrize("size", [512 << 20, (512 << 20) + 1, (1 << 32) + 1, (1 << 64) - 1000])
def test_payload_size_limit(capped, fix, publisher, size):
    manifest, _ = wire.split_bundle(fix(1).read_bytes())
    manifest.patch.payload_size = size
    manifest.patch.chunk_hashes = bytes(32 * 2048)
    head = wire.sign_manifest(manifest, publisher.key)
    reply = offer(capped, head, (len(head) + size) % (1 << 64))
    if size == 512 << 20:
        assert reply.proceed.offset == len(head)
    else:
        assert_past_limit(reply, f"the payload has {size} bytes; the limit is 512 MiB")


def test_file_count_limit(capped, publisher):
    def add_libraries(answer):
        return OLD.copy_with(entries={f"lib/x86_64/lib{i}.so": compile_library(answer)
                                      for i in range(512)})

    app = capped.install(add_libraries(1))
    bundle = publisher.pack(add_libraries(1), add_libraries(2), 1, "--force")
    manifest, payload = wire.split_bundle(bundle.read_bytes())
    manifest.patch.outputs.add(path="one/more")
    with wire.Client(capped.socket) as client:
        assert_past_limit(client.offer(wire.build_bundle(manifest, payload, publisher.key)),
                          "513 files; the limit is 512")
    capped.push(bundle)
    assert len(list(capped.list_patch_dirs(app)[0].glob("lib/*/*"))) == 512


def test_apk_count_limit(capped, fix, publisher):
    manifest, payload = wire.split_bundle(fix(1).read_bytes())
    for index in range(256):
        manifest.patch.apks.add(split=f"split{index}", identity=bytes(16))
    with wire.Client(capped.socket) as client:
        assert_past_limit(client.offer(wire.build_bundle(manifest, payload, publisher.key)),
                          "257 APKs; the limit is 256")


@pytest.mark.parametrize("parts, part_size, pool_size, words", [
    (1, (512 << 20) + 1, 1, "a part has 536870913 bytes; the limit is 512 MiB"),
    (1, (1 << 32) - 1, 1, "a part has 4294967295 bytes"),
    (9, 512 << 20, 1, "rebuilds 4608 MiB in 9 parts; the limits are 4096 MiB"),
    (4097, 1, 1, "in 4097 parts"),
    (1, 1, (1 << 32) - 1, "a pool has 4294967295 bytes"),
])
def test_rebuilt_size_limit(capped, fix, publisher, parts, part_size, pool_size, words):
    manifest, payload = wire.split_bundle(fix(1).read_bytes())
    manifest.patch.recipe = recipe_pb.Recipe(
        pools=[{"packed_size": len(payload), "size": pool_size, "delta_count": parts + 1}],
        files=[{"archive": True, "parts": [{"size": part_size, "hash": bytes(32)}] * parts}],
    ).SerializeToString()
    with wire.Client(capped.socket) as client:
        [row] = client.push(wire.build_bundle(manifest, payload, publisher.key)).pushed.patches
    assert row.state == wire.protocol_pb.STATE_FAILED and words in row.reason


def is_rejected(device, uid):
    with wire.Client(device.socket, uid, hello=False) as client:
        return client.receive()


def test_connection_limit(capped):
    """Each connection announces the maximum request size; the sum far exceeds the memory limit."""
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    with ExitStack() as connections:
        for uid in range(11000, 11064):
            for _ in range(32):
                client = connections.enter_context(wire.Client(capped.socket, uid))
                client.socket.sendall(struct.pack("<I", 257 << 10) + bytes(4096))
            assert_past_limit(is_rejected(capped, uid), "a uid may have 32")
        assert_past_limit(is_rejected(capped, 12000), "all apps together may have 2048")
        assert capped.get_status() == []
        client.socket.close()
        assert capped.get_status(uid=12000) == []


def test_upload_limit(capped, large_fix):
    uid, bundle = capped.installed[OLD.package].get_uid(), large_fix.read_bytes()
    with ExitStack() as uploads:
        def begin(uid):
            return uploads.enter_context(wire.Client(capped.socket, uid)).offer(bundle)

        assert all(begin(uid).HasField("proceed") for uid in (uid, uid, 0, 0, 0))
        assert_past_limit(begin(uid), "a uid may have 2 at a time")


def encode_padded_field(number, body):
    """Encodes a length-delimited protobuf field, always with a three-byte length."""
    size = len(body)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + body


@pytest.mark.parametrize("report",
                         [encode_padded_field(3, b"\x0a\0" * 130000), b"\x1a\2\x0a\0" * 65000],
                         ids=["many health records", "a health that is merged again and again"])
def test_unpacked_request_size_limit(capped, report):
    request = encode_padded_field(wire.Request.REPORT_FIELD_NUMBER, report)
    with wire.Client(capped.socket, 10001) as client:
        client.socket.sendall(struct.pack("<I", len(request)) + request)
        assert_past_limit(client.receive(), "too many fields")


def test_idle_timeout(capped, large_fix):
    bundle = large_fix.read_bytes()
    head = wire.get_head_size(bundle)
    with ExitStack() as stack:
        watching, silent, stalled, uploading = (
            stack.enter_context(wire.Client(capped.socket)) for _ in range(4))
        watching.call(watch={"package": "com.example.other"})
        stalled.socket.sendall(b"\x09\0")
        uploading.offer(bundle)
        uploading.send_data(bundle[head:head + wire.CHUNK])
        for client in silent, stalled, uploading:
            error = client.receive().error
            assert error.code == TIMEOUT and "30 seconds" in error.message
            assert client.socket.recv(1) == b""
        watching.socket.setblocking(False)
        with pytest.raises(BlockingIOError):
            while watching.socket.recv(4096):
                continue
    assert offer(capped, bundle[:head], len(bundle)).proceed.offset == head + wire.CHUNK
