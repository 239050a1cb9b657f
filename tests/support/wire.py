"""A client and a bundle writer based on the .proto files and docs/, with none of patchd's code."""
import base64
import hashlib
import os
import socket
import struct
import sys
import tempfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from support.device import TIMEOUT_SECONDS, run

CHUNK = 256 << 10


def generate_modules(*names):
    directory = Path(__file__).parents[2] / "proto"
    with tempfile.TemporaryDirectory() as scratch:
        run("protoc", f"--proto_path={directory}", f"--python_out={scratch}",
            *(f"{name}.proto" for name in names))
        sys.path.insert(0, scratch)
        modules = [import_module(f"{name}_pb2") for name in names]
        sys.path.remove(scratch)
    return modules


manifest_pb, record_pb, protocol_pb = generate_modules("manifest", "record", "protocol")
Request, Reply = protocol_pb.Request, protocol_pb.Reply


@contextmanager
def switch_euid(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


def encode_frame(kind=Request, /, **body):
    message = kind(**body).SerializeToString()
    return struct.pack("<I", len(message)) + message


def encode_field(number, contents):
    """Encodes a length-delimited protobuf field of at most 127 bytes."""
    assert len(contents) < 128
    return bytes([number << 3 | 2, len(contents)]) + contents


class Client:
    def __init__(self, address, uid=0, hello=True):
        self.socket = socket.socket(socket.AF_UNIX)
        with switch_euid(uid):
            self.socket.connect(str(address))
        self.socket.settimeout(TIMEOUT_SECONDS)
        self.passed = []
        if hello:
            self.welcome = self.call(hello={"version": 1}).welcome

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.socket.close()

    def send(self, **body):
        self.socket.sendall(encode_frame(**body))

    def _read(self, size):
        data = b""
        while len(data) < size:
            more, descriptors, _, _ = socket.recv_fds(self.socket, size - len(data), 1)
            self.passed += descriptors
            if not more:
                raise EOFError
            data += more
        return data

    def receive(self):
        return Reply.FromString(self._read(struct.unpack("<I", self._read(4))[0]))

    def call(self, **body):
        self.send(**body)
        return self.receive()

    def offer(self, bundle):
        return self.call(push={"head": bundle[:get_head_size(bundle)], "size": len(bundle)})

    def send_data(self, data, step=100000):
        for at in range(0, len(data), step):
            self.send(data=data[at:at + step])

    def push(self, bundle):
        reply = self.offer(bundle)
        if reply.HasField("error"):
            return reply
        self.send_data(bundle[reply.proceed.offset:])
        return self.receive()


def get_head_size(bundle):
    return 88 + int.from_bytes(bundle[84:88], "little")


def split_bundle(bundle):
    """Returns (manifest, payload)."""
    size = get_head_size(bundle)
    return manifest_pb.Manifest.FromString(bundle[88:size]), bundle[size:]


def build_bundle(manifest, payload, key):
    """Sets the payload's size and hashes in `manifest`, and returns a bundle signed by minisign."""
    if manifest.HasField("patch"):
        manifest.patch.payload_size = len(payload)
        manifest.patch.chunk_hashes = b"".join(
            hashlib.blake2b(payload[at:at + CHUNK], digest_size=32).digest()
            for at in range(0, len(payload), CHUNK))
    return sign_manifest(manifest, key) + payload


def sign_manifest(manifest, key):
    """Returns the signed head of a bundle, without validating `manifest`."""
    raw = manifest.SerializeToString()
    with tempfile.TemporaryDirectory() as scratch:
        signed = Path(scratch) / "signed"
        signed.write_bytes(b"patchd manifest v1\n" + raw)
        run("minisign", "-S", "-s", key, "-m", signed)
        signature = base64.b64decode(signed.with_suffix(".minisig").read_text().splitlines()[1])
    return b"PATCHD\r\n" + struct.pack("<I", 1) + signature[2:] + struct.pack("<I", len(raw)) + raw
