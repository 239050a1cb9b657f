"""The seed inputs of each fuzz target, from the sample app and the other suites' generators.

seed_NAME yields the inputs of target NAME as lists of parts. Each target's source documents its
parts.
"""
import base64
import hashlib
import io
import struct
import subprocess
import zipfile
from unittest import mock

from e2e.packing import format_class, format_method
from fuzz import samples, tinker_files
from support import sample, wire

LIBRARIES = [sample.compile_library(41), sample.compile_library(42, "x86")]
VERSION = "0123456789abcdef" * 2


def seed_zip():
    entries = {"AndroidManifest.xml": samples.read_app_entries(sample.OLD)["AndroidManifest.xml"],
               "assets/é.txt": "a" * 40, "directory/": "", "META-INF/A.SF": "x", "lib/x/a.so": "so"}
    yield [samples.build_archive(entries)]
    yield [samples.build_archive(entries, zipfile.ZIP_DEFLATED, samples.Unseekable, b"channel")]
    yield [samples.build_archive({"BundleConfig.pb": "x", "toc.pb": ""})]
    with mock.patch.multiple(zipfile, ZIP64_LIMIT=20, ZIP_FILECOUNT_LIMIT=1):
        yield [samples.build_archive(entries)]


def seed_resources():
    def get_parts(app):
        entries = samples.read_app_entries(app)
        return [entries["AndroidManifest.xml"], entries["resources.arsc"]]

    old = samples.APP_WITH_RESOURCES
    yield get_parts(sample.OLD) + get_parts(sample.NEW)
    yield get_parts(old) + get_parts(sample.OLD)
    yield get_parts(sample.OLD) + get_parts(
        old.copy_with(link_options=("--enable-sparse-encoding",)))
    yield get_parts(old) + get_parts(old.copy_with(version_code=2, direct_boot_aware=True,
                                                   greeting="Hello"))


def seed_dex():
    loader = sample.MAIN.replace("Lcom/example/sample/Main;", "Lorg/patchd/Loader;")
    yield [sample.assemble_dex(loader, sample.ANSWER), sample.assemble_dex(loader), *LIBRARIES]
    yield [samples.get_shop_dex(), samples.get_shop_fix("Every"), LIBRARIES[0],
           sample.compile_library(42)]
    yield from samples.generate_dex_pairs()
    yield samples.assemble_pair()
    yield samples.assemble_pair(package="org/patchd")


MAPPING = """# pg_map_id: 1234abc
com.example.shop.Price -> com.example.shop.Cart$Aa:
    int cents -> a
    1:3:int plus(com.example.shop.Price):10:12 -> a
      # {"id":"com.android.tools.r8.residualsignature","signature":"(Lcom/example/shop/Cart$Aa;)I"}
    1:1:int tax():20:20 -> b
"""
INLINED = """    2:2:int other.Class.plus(long[]):10:10 -> b\r
    2:2:int plus(com.example.shop.Price):10:10 -> b\r
    2:2:int tax():21 -> b\r
"""

# Features that javac does not produce: R8's marker, jumbo strings, and cross-package access.
MARKED = [
    format_class("a/Parent", ".field protected shared:I",
                 ".method private native hidden()V\n.end method",
                 '.field static final M:Ljava/lang/String; = '
                 '"~~R8{\\"pg-map-id\\":\\"1234abc\\"}"'),
    format_class("b/Heir", format_method("run()V", "invoke-interface {p0}, Lb/Face;->run()V"),
                 parent="a/Parent"),
    ".class interface abstract Lb/Face;\n.super Ljava/lang/Object;"]
FIXED_CLASSES = [
    format_class("b/Fix", format_method(
        "run()V", '.annotation runtime Lorg/patchd/Replace;\nclazz = "b.Heir"\nmethod = "run"',
        ".end annotation", 'const-string/jumbo v0, "far"', "iget v0, p0, La/Parent;->shared:I",
        "new-instance v0, Lb/Fix$1;")),
    format_class("b/Fix$1", parent="b/Fix$2"), format_class("b/Fix$2")]


def seed_instant():
    opt_in = '<meta-data android:name="org.patchd.instant" android:value="true"/>'
    manifest = samples.read_app_entries(sample.OLD.copy_with(in_application=opt_in))[
        "AndroidManifest.xml"]
    base = [manifest, samples.get_shop_dex()]
    for name in samples.SHOP_FIXES:
        yield [*base, samples.get_shop_fix(name), "", ""]
    yield [*base, samples.get_shop_fix("Renamed"), MAPPING, "apatch"]
    yield [*base, samples.get_shop_fix("Renamed"), MAPPING + INLINED, ""]
    for mapping in ("", MAPPING):
        yield [manifest, sample.assemble_dex(*MARKED), sample.assemble_dex(*FIXED_CLASSES), mapping,
               ""]
    yield [*base, samples.build_archive({"classes.dex": samples.get_shop_fix("CartCopy")}), "", ""]


RECORD = wire.record_pb.Record(apks=[{"size": 9000, "directory_crc": 7}], patches=[
    {"number": 2, "directory": "patch-01234567", "unblock_generation": 1,
     "files": [{"path": "dex/classes.dex"}, {"path": "lib/x86/a.so", "role": 3, "split": "x"}]},
    {"number": 1, "directory": "patch-89abcdef", "files": [{"path": "res/base.apk", "role": 2}]}])
HEALTH = wire.record_pb.Health(last_started=2, instant=2, instant_error="none", patches=[
    {"number": 2, "unblock_generation": 1, "loaded": True, "crashes": 2, "failure": "it crashed"},
    {"number": 1, "confirmed": True, "unfinished_starts": 2},
    {"number": 3, "blocked": True, "block_is_provisional": True}, {}])


def seed_messages():
    bundle = samples.pack_bundle(sample.OLD, sample.NEW)
    manifest, payload = wire.split_bundle(bundle)
    yield [bundle]
    yield [manifest.SerializeToString(), payload]
    subject = {"package": sample.OLD.package, "number": 1}
    patch = {**subject, "min_sdk": 21, "max_sdk": 30, "rollout_percent": 50,
             "apks": [{"identity": bytes(16)}, {"split": "feature", "identity": bytes(16)}]}
    tinker = {**patch, "loader": 1, "outputs": [{"path": "a/b", "role": 4, "split": "feature"}],
              "recipe": samples.TINKER.TinkerRecipe(
                  version=VERSION, files=[{"kind": 1}]).SerializeToString()}
    for body in ({"revoke": subject}, {"rollout": {**subject, "percent": 5, "sequence": 2}},
                 {"retire": {}}, {"patch": patch, "features": ["instant"]}, {"patch": tinker}):
        yield [wire.manifest_pb.Manifest(**body).SerializeToString(), ""]

    report = {"package": sample.OLD.package, "record": RECORD, "health": HEALTH,
              "staging_error": {"code": 1, "message": "full"}}
    requests = [wire.Request(**body).SerializeToString() for body in (
        {"hello": {"version": 1}}, {"data": b"data"}, {"start": {"report": report}},
        {"report": report}, {"control": {"package": "a.b", "action": 1}},
        {"push": {"head": bundle[:wire.get_head_size(bundle)], "size": len(bundle)}})]
    yield from ([request] for request in requests)
    yield [b"".join(struct.pack("<I", len(request)) + request for request in requests)]
    for body in ({"assignment": {"record": RECORD}}, {"welcome": {"abis": ["x86"]}},
                 {"pushed": {"patches": [{**subject, "user": -1}]}}):
        yield [wire.Reply(**body).SerializeToString()]


def build_secret_key(password):
    """Returns a key in minisign's format, with scrypt parameters cheap enough for fuzzing."""
    def run_openssl(*arguments, given):
        return subprocess.run(["openssl", *arguments], input=given, check=True,
                              capture_output=True).stdout

    seed, key_id, salt = bytes(range(32)), b"key id 1", bytes(32)
    public = run_openssl("pkey", "-inform", "DER", "-pubout", "-outform", "DER",
                         given=bytes.fromhex("302e020100300506032b657004220420") + seed)[-32:]
    key = key_id + seed + public
    sealed = key + hashlib.blake2b(b"Ed" + key, digest_size=32).digest()
    if password:
        stream = hashlib.scrypt(password, salt=salt, n=16, r=8, p=64, dklen=len(sealed))
        sealed = bytes(a ^ b for a, b in zip(sealed, stream))
    kdf = b"Sc" if password else bytes(2)
    return b"Ed" + kdf + b"B2" + salt + struct.pack("<QQ", 1 << 15, 1 << 14) + sealed


def seed_text():
    def encode_line(raw):
        return base64.b64encode(raw).decode()

    public = b"Ed" + bytes(range(40))
    signature = b"ED" + bytes(range(72))
    der = bytes.fromhex("302a300506032b6570032100") + bytes(range(32))
    for raw in (public, signature, der, build_secret_key(None), build_secret_key(b"password")):
        yield ["b", raw]
        yield ["k",
               f"\ufeffuntrusted comment: a key\r\n\xa0{encode_line(raw)}\r\ntrusted comment: x\n"]
    yield ["k", f"-----BEGIN PUBLIC KEY-----\n{encode_line(der)}\n-----END PUBLIC KEY-----\n"]
    yield ["k", bytes(range(64))]
    yield ["t", f"untrusted comment: ours\n{encode_line(public)} com.example.*,org.a  b.c # why\r\n"
                f"\t{encode_line(public[:-1] + b'x')} *\n{encode_line(build_secret_key(None))} a\n"]
    yield ["p", "com.example.a 10057 0 /data/user/0/com.example.a platform:x=34 none 0 12 1\n"
                "com.example.b 1000 1 /mnt/expand/1f-2e/user/0/com.example.b media 3003,1065\n"]


def seed_state():
    def encode_start(phase, number, unblock_generation):
        return struct.pack("<BIQQIIB", phase, 0, 0, number, unblock_generation, 0, 0)

    starts = [encode_start(0x8B, 2, 1), encode_start(0, 1, 0), encode_start(2, 0, 0),
              encode_start(0x86, 1, 0)]
    yield [RECORD.SerializeToString(), HEALTH.SerializeToString(), "", "", "", *starts]
    tinker = wire.record_pb.Record()
    tinker.CopyFrom(RECORD)
    tinker.patches[0].loader = 1
    tinker.patches[0].loader_data = samples.TINKER.TinkerStaging(
        version=VERSION, placeholders=["odex/a.odex"]).SerializeToString()
    offer = samples.TINKER.TinkerOffer(old_version=VERSION[::-1], new_version=VERSION, number=2,
                                        unblock_generation=1, active=True).SerializeToString()
    info = f"#a date\nold={VERSION}\nnew={VERSION}\ndir=odex\nis_protected_app=0\n"
    for first, second in ((info, ""), (info + f"version_to_remove={VERSION}\r\n", info), ("", "")):
        yield [tinker.SerializeToString(), HEALTH.SerializeToString(), offer, first, second]
    yield [RECORD.SerializeToString(), b"PDST\1\0\0\0\0\0\0\0", offer, info, info]


LITERAL, BYTES, DEX, ELF, RESOURCES = range(5)


def generate_encode_and_decode_inputs(codec, new, *old):
    for encode in (False, True):
        yield [struct.pack("<BB?I", codec, len(old) - 1, encode, len(new)), *old,
               new if encode else samples.encode_streams(codec, new, *old)]


def seed_delta():
    old, new = (samples.read_app_entries(app) for app in (sample.OLD, sample.NEW))
    yield from generate_encode_and_decode_inputs(LITERAL, b"new", b"old")
    yield from generate_encode_and_decode_inputs(BYTES, new["resources.arsc"],
                                                 old["resources.arsc"])
    yield from generate_encode_and_decode_inputs(ELF, sample.compile_library(1 << 20),
                                                 sample.compile_library(1))
    # Too large to be encoded thousands of times.
    yield next(generate_encode_and_decode_inputs(ELF, samples.run_seed_tool("library", 3),
                                                 samples.run_seed_tool("library", 0)))
    arm = "armv7a-linux-androideabi"
    for target in ("aarch64-linux", f"{arm} -marm", f"{arm} -mthumb", "i686-linux"):
        yield from generate_encode_and_decode_inputs(ELF, *(samples.compile_object(target, answer)
                                                            for answer in (123456789, 2)))
    for sdk in ("1", "21"):  # UTF-16 and UTF-8
        many = sample.format_strings_xml(**{f"s{number}": f"é{number}" for number in range(300)})
        options = {"resources": {"values/many.xml": many},
                   "link_options": ("--min-sdk-version", sdk)}
        yield from generate_encode_and_decode_inputs(RESOURCES, *(samples.read_app_entries(
            app.copy_with(**options))["resources.arsc"] for app in (sample.NEW, sample.OLD)))


def seed_dex_delta():
    for old, new in (*samples.generate_dex_pairs(), samples.assemble_pair()):
        yield from generate_encode_and_decode_inputs(DEX, new, old)
    yield from generate_encode_and_decode_inputs(DEX, samples.get_shop_fix("Every"),
                                                 samples.get_shop_fix("Refused"))
    # Classes that moved here from other files.
    yield from generate_encode_and_decode_inputs(
        DEX, *(samples.run_seed_tool("dex", 0, key, int(key == 4)) for key in (4, 0, 8)))
    yield from generate_encode_and_decode_inputs(
        DEX, sample.assemble_dex(sample.MAIN, sample.ANSWER, answer=42),
        sample.assemble_dex(sample.MAIN), sample.assemble_dex(sample.ANSWER))


def flatten_entries(entries):
    """Returns `entries` in the archive format of rebuild_harness.h."""
    return [*(part for pair in entries.items() for part in pair), ""]


def unpack_bundle(old, new):
    manifest, payload = wire.split_bundle(samples.pack_bundle(old, new))
    recipe = samples.RECIPE.Recipe.FromString(manifest.patch.recipe)
    pools, rest = [], io.BytesIO(payload)
    for pool in recipe.pools:
        stored = rest.read(pool.packed_size)
        pools.append(stored if pool.packed_size == pool.size else subprocess.run(
            ["zstd", "-d"], input=stored, check=True, stdout=subprocess.PIPE).stdout)
    for file in recipe.files:
        for part in file.parts:
            part.hash = bytes(len(part.hash))
    manifest.patch.recipe = recipe.SerializeToString()
    return [manifest.patch.SerializeToString(), *flatten_entries(samples.read_app_entries(old)),
            *pools]


def seed_rebuild():
    old = sample.OLD.copy_with(entries={"assets/old": "gone", "assets/sound": "stored later"})
    yield unpack_bundle(sample.OLD, sample.NEW)
    yield unpack_bundle(old,
                        sample.NEW.copy_with(entries={"assets/new": "added", "classes2.dex": None}))
    yield unpack_bundle(old, old.copy_with(entries={"classes.dex": sample.assemble_dex(
        sample.MAIN, sample.ANSWER), "classes2.dex": None, "lib/x86/libnew.so": LIBRARIES[1]}))
    base, patch = tinker_files.build_patch()
    hashes = {"hash": bytes(32), "dex_signature": bytes(20)}
    files = {
        "patch-01234567.apk": {},
        "dex/tinker_classN.apk": {"kind": 1, "archive": True, "entries": [
            {**hashes, "method": 3, "source": "classes.dex", "name": "classes.dex"},
            {**hashes, "method": 3, "source": "assets/in.jar", "name": "a.dex", "nested": True},
            {**hashes, "method": 1, "source": "classes2.dex", "name": "classes2.dex"}]},
        "res/resources.apk": {"kind": 2, "archive": True, "from_base": b"\x15",
                              "from_payload": b"\x01",
                              "extracted": b"\x06"},
        "lib/x86/liba.so": {"kind": 3, "entries": [
            {**hashes, "method": 2, "source": "lib/x86/liba.so"}]}}
    recipe = samples.TINKER.TinkerRecipe(version=VERSION, files=files.values())
    for sdk in (21, 26):
        message = wire.manifest_pb.Patch(
            package="a.b", number=1, apks=[{"identity": bytes(16)}], loader=1, min_sdk=sdk,
            outputs=[{"path": path, "role": 4} for path in files],
            recipe=recipe.SerializeToString())
        yield [message.SerializeToString(), *flatten_entries(base), *flatten_entries(patch)]


def seed_tinker_diff():
    yield ["b", tinker_files.OLD_BYTES, tinker_files.build_bsdiff()]
    yield ["s", tinker_files.OLD_BYTES, tinker_files.encode_bsdiff_header(0, 0),
           *tinker_files.STREAMS]
    yield ["1", *tinker_files.load_recorded_pair()]
    for old in (samples.assemble_pair()[0], samples.generate_dex_pairs()[0][0],
                samples.get_shop_dex()):
        yield ["1", old, tinker_files.build_dxdiff(old, 3, 2)]
        yield ["0", old, tinker_files.build_dxdiff(old, 2, 0)]
        yield ["2", old, tinker_files.build_dxdiff(old, 2, 0)]
    # String indices that move past 0xFFFF widen their instructions.
    old = samples.assemble_pair()[0]
    yield ["0", old, tinker_files.build_dxdiff(old, 3, 0xFFF0)]


def seed_tinker_patch():
    base, patch = tinker_files.build_patch()
    for block in (b"", *tinker_files.build_signing_blocks()):
        yield [block, *flatten_entries(base), *flatten_entries(patch)]
    for kept in ("dex_meta", "so_meta", "res_meta"):
        yield ["", *flatten_entries(base),
               *flatten_entries({name: contents for name, contents in patch.items()
                                 if "_meta" not in name or kept in name or "pack" in name})]


# Each target's seed function and minimum edge count, about 80% of what its seeds cover. The minimum
# detects seeds that a format change has made invalid.
TARGETS = {
    "zip": (seed_zip, 240),
    "resources": (seed_resources, 460),
    "dex": (seed_dex, 780),
    "instant": (seed_instant, 1230),
    "messages": (seed_messages, 320),
    "text": (seed_text, 210),
    "state": (seed_state, 400),
    "delta": (seed_delta, 490),
    "dex_delta": (seed_dex_delta, 1980),
    "rebuild": (seed_rebuild, 1360),
    "tinker_diff": (seed_tinker_diff, 550),
    "tinker_patch": (seed_tinker_patch, 940),
}
