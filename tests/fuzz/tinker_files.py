"""Small files in Tinker's formats, written without its builder, which is slow to download."""
import base64
import functools
import gzip
import hashlib
import struct
import tempfile
import zlib
from pathlib import Path

from fuzz import samples
from support import sample
from tinker import dex_pairs

OLD_BYTES = b"An old file, with a mistake in it."
# bsdiff's streams: control triples (add size, insert size, seek), diff bytes, and extra bytes.
STREAMS = [struct.pack(">6i", 13, 3, 4, 17, 0, -40), bytes(29) + b"\1", b"new"]
MD5 = "0" * 32  # see link_stubs.c
TEST_ASSET = "assets/only_use_to_test_tinker_resource.txt"
CERTIFICATE = b"\x30\x81\x04cert"

# Map types, in the order of a DXDIFF's header. Version 2 lacks call sites and method handles.
SECTIONS = [1, 2, 3, 4, 5, 7, 8, 6, 0x1000, 0x1001, 0x1002, 0x1003, 0x2000, 0x2001, 0x2002, 0x2003,
            0x2004, 0x2005, 0x2006]


def encode_bsdiff_header(control_size, sums_size):
    return b"MicroMsg" + struct.pack(">3Q", control_size, sums_size, 33)


def build_bsdiff():
    packed = [gzip.compress(stream, 0, mtime=0) for stream in STREAMS]
    return encode_bsdiff_header(*map(len, packed[:2])) + b"".join(packed)


def encode_uleb128(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + encode_uleb128(
        number >> 7)


def build_dxdiff(old, version, new_strings):
    """Returns a diff that inserts empty strings first, so that every item is rewritten. Each
    section has spare capacity."""
    map_at, = struct.unpack_from("<I", old, 0x34)
    count, = struct.unpack_from("<I", old, map_at)
    starts = {kind: offset for kind, _, offset in struct.iter_unpack("<3I",
                                                                     old[map_at + 4:][:12 * count])}

    def shift_offset(offset):
        past = (offset > starts[1]) + (offset > starts[0x2002])
        return (offset + past * (new_strings + 1)) * 4 - 3 * 0x70

    sections = [kind for kind in SECTIONS if version == 3 or kind not in (7, 8)]
    offsets = [shift_offset(starts.get(kind, map_at)) for kind in sections]
    start = b"DXDIFF" + struct.pack("<H", version) + struct.pack("<2I", 28, 28) * (version == 3)
    chunks_at = len(start) + 4 * (2 + len(offsets)) + 20
    numbers = encode_uleb128(new_strings) + (b"\0" + b"\1" * new_strings)[:new_strings]
    return (start
            + struct.pack(f"<{2 + len(offsets)}I", shift_offset(len(old)), chunks_at, *offsets)
            + bytes(20) + b"\0" + numbers + b"\0" + bytes(2 * new_strings) + bytes(3 * 16))


def load_recorded_pair():
    """Returns an old dex file and the diff that Tinker's builder made for it."""
    with tempfile.TemporaryDirectory() as scratch:
        sources = dex_pairs.write_sources(dex_pairs.Pair(200, 20, polymorphic=True), scratch)[0]
        old = sample.assemble_dex(*(path.read_text() for path in sorted(sources.iterdir())), api=28,
                                  answer=0x5A17C0DE)
    diff = Path(dex_pairs.__file__).with_name("version3") / "200.dxdiff"
    return dex_pairs.denormalize_values(old), diff.read_bytes()


def prefix_length(*contents):
    return struct.pack("<I", sum(map(len, contents))) + b"".join(contents)


def build_signing_blocks():
    """Returns v2 and v3 signing blocks that hold only certificates. v3 has a key rotation."""
    certificates = prefix_length() + prefix_length(prefix_length(CERTIFICATE))
    lineage = prefix_length(struct.pack("<2I", 0x3BA06F8C, 1),
                            prefix_length(prefix_length(prefix_length(CERTIFICATE))))
    for scheme, signed in ((0x7109871A, certificates),
                           (0xF05368C0, certificates + bytes(8) + prefix_length(lineage))):
        pair = struct.pack("<I", scheme) + prefix_length(prefix_length(prefix_length(signed)))
        size = struct.pack("<Q", len(pair) + 32)
        yield size + struct.pack("<Q", len(pair)) + pair + size + b"APK Sig Block 42"


def encode_der(*contents):
    return bytes([0x30, sum(map(len, contents))]) + b"".join(contents)


PKCS7 = encode_der(encode_der(b"type"), encode_der(
    encode_der(encode_der(b"1"), encode_der(), encode_der(), encode_der(CERTIFICATE))))


def build_jar_signature(entries):
    manifest = "".join(
        f"\r\nName: {name[:9]}\r\n {name[9:]}\r\nSHA1-Digest: "
        f"{base64.b64encode(hashlib.sha1(text.encode()).digest()).decode()}\r\n"
        for name, text in entries.items())
    return {"META-INF/MANIFEST.MF": manifest, "META-INF/A.SF": manifest, "META-INF/A.RSA": PKCS7}


@functools.cache
def build_patch():
    """Returns the entries of a base APK, and of a patch with every kind of change."""
    code = sample.assemble_dex(sample.ANSWER)
    jar = samples.build_archive({"classes.dex": code})
    app = sample.OLD.copy_with(
        in_application='<meta-data android:name="TINKER_ID" android:value="7"/>')
    base = {"AndroidManifest.xml": samples.read_app_entries(app)["AndroidManifest.xml"],
            "classes.dex": code, "classes2.dex": b"kept", "assets/in.jar": jar,
            "lib/x86/liba.so": OLD_BYTES, "resources.arsc": OLD_BYTES, "res/a.xml": b"a",
            "assets/gone": b"gone", "META-INF/A.EC": PKCS7}
    crc = {name: zlib.crc32(contents) for name, contents in base.items()}
    metas = {
        "assets/package_meta.txt": "#base\nTINKER_ID=7\nis_protected_app=0\n",
        "assets/dex_meta.txt":
            f"classes.dex,,0,{MD5},1,{crc['classes.dex']},1,jar\n"
            f"classes2.dex,,0,{MD5},0,{crc['classes2.dex']},1,jar\n"
            f"in.jar,assets,0,{MD5},1,{crc['assets/in.jar']},1,raw\ntest.dex,,0,{MD5},0,0,1,jar\n",
        "assets/so_meta.txt": f"liba.so,lib/x86,{MD5},{crc['lib/x86/liba.so']},1\n",
        "assets/res_meta.txt":
            f"resources_out.zip,{crc['resources.arsc']},{MD5}\npattern:3\nresources.arsc\nres/*\n"
            f"assets/?one\nlarge modify:1\nresources.arsc,{MD5},1\ndelete:1\nassets/gone\nadd:1\n"
            f"{TEST_ASSET}\nmodify:1\nres/a.xml\nstore:1\nres/a.xml\n"}
    diff = build_dxdiff(code, 2, 1)
    return base, {**metas, **build_jar_signature(metas), "classes.dex": diff, "assets/in.jar": diff,
                  "test.dex": b"test", "lib/x86/liba.so": build_bsdiff(),
                  "resources.arsc": build_bsdiff(), "res/a.xml": b"b", TEST_ASSET: b"test"}
