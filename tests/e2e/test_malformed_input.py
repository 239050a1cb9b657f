"""Malformed inputs that take effect after parsing, or that are too large for a fuzz corpus."""
import struct

from packing import Packer, format_class

from support import wire
from support.sample import OLD, assemble_dex
from support.wire import encode_field


def test_a_report_that_cannot_be_decoded_again_is_not_stored(handoff, fix):
    app = handoff.install(OLD)
    handoff.push(fix(1))
    padded_field_zero = b"\x80\0\0"
    request = encode_field(11, encode_field(1, app.package.encode())
                           + encode_field(2, padded_field_zero))
    with wire.Client(handoff.socket, uid=app.get_uid()) as client:
        client.socket.sendall(struct.pack("<I", len(request)) + request)
        reply = client.receive()
    handoff.restart()
    assert [patch["number"] for patch in handoff.get_status()] == [1]
    assert not (handoff.store / "damaged.db").exists()
    assert "not a valid Request" in reply.error.message


def test_classes_that_share_one_long_list_are_refused(publisher, tmp_path):
    """Expanded to 20,000 classes of 200,000 fields each, this 1 MB file would need 32 GB."""
    class_defs_at, classes, fields = 0x60, 20000, b"\xC0\x9A\x0C"
    whole = assemble_dex(format_class("a/A", ".field static a:I"))
    _, first = struct.unpack_from("<2I", whole, class_defs_at)
    members = fields + bytes(3) + b"\0\x08" * 200000 + bytes(2)
    definition = whole[first:first + 24] + struct.pack("<2I", len(whole), 0)
    shared = bytearray(whole + members + definition * classes)
    struct.pack_into("<2I", shared, class_defs_at, classes, len(whole + members))
    base = OLD.copy_with(entries={"classes3.dex": bytes(shared)})
    output = Packer(tmp_path, publisher).assert_refuses(base, "--dex",
                                                        assemble_dex(format_class("a/B")))
    assert "classes3.dex: the class a.A is damaged" in output
