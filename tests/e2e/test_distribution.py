"""Copies of one build that differ by store, channel or signer, and per-build ids."""
import hashlib
import os
import sqlite3
import struct
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from packing import run_ctl

from support import wire
from support.device import run
from support.sample import OLD, format_strings_xml, read_entries

MANIFEST = "AndroidManifest.xml"
SERVICE = "META-INF/services/com.example.sample.Service"
SPLITS_XML = "res/xml/splits0.xml"
CODE_FIX = OLD.copy_with(answer=42)


def format_meta_data(name, value, attribute="value"):
    return f'<meta-data android:name="{name}" android:{attribute}="{value}"/>'


def add_meta_data(app, name, value):
    return app.copy_with(in_application=app.in_application + format_meta_data(name, value))


def add_entries(app, entries):
    return app.copy_with(entries=app.entries | entries)


def add_store_changes(app, derived_id=1):
    """Returns `app` with what bundletool and Google Play add to a base APK."""
    meta_data = [
        format_meta_data("com.android.vending.splits.required", "true"),
        format_meta_data("com.android.stamp.source", "https://store.example.com"),
        format_meta_data("com.android.stamp.type", "STAMP_TYPE_DISTRIBUTION_APK"),
        format_meta_data("com.android.dynamic.apk.fused.modules", "base"),
        format_meta_data("com.android.vending.splits", "@xml/splits0", "resource"),
        format_meta_data("com.android.vending.derived.apk.id", derived_id),
    ]
    return app.copy_with(
        in_application=app.in_application + "".join(meta_data),
        manifest_attributes='requiredSplitTypes="base__abi" splitTypes=""',
        application_attributes='android:extractNativeLibs="false" android:isSplitRequired="true"',
        resources=app.resources | {"xml/splits0.xml": '<splits><module name=""/></splits>'},
        entries=app.entries | {"stamp-cert-sha256": "digest",
                               "META-INF/code_transparency_signed.jwt": "token"})


def resolve_resource(apk, name):
    """Returns the string or file path that Android's AssetManager2 finds for `name`."""
    tool = Path(os.environ["PATCHD_BUILD"], "tests/unit/pack/ask_android")
    return run(tool, apk, "en", f"{OLD.package}:{name}").stdout


def push_to_copy(device, bundle, installed):
    """Returns the installed app and its patch directory."""
    app = device.install(installed, OLD.package, OLD.version_code)
    device.push(bundle)
    assert device.run_app(app) == 1
    (directory,) = device.list_patch_dirs(app)
    return app, directory


STYLED = {"values/more.xml": """<resources>
    <string name="styled">a <b>bold</b> word</string>
    <string-array name="list"><item>one</item><item>two</item></string-array>
</resources>"""}
RESOURCE_SETS = {"no-xml": {}, "own-xml": {"xml/paths.xml": "<paths/>"}, "styled": STYLED}


@pytest.mark.parametrize("resource_set", RESOURCE_SETS)
def test_a_code_fix_for_a_store_base_stages_only_code(packer, resource_set):
    local = OLD.copy_with(resources=RESOURCE_SETS[resource_set])
    assert packer.assert_packs(add_store_changes(local), "--fixed", local.copy_with(answer=42)) == [
        "dex/classes2.dex"]


@pytest.mark.parametrize("resource_set", RESOURCE_SETS)
def test_a_resource_fix_keeps_the_stores_resource(packer, direct, resource_set):
    local = OLD.copy_with(resources=RESOURCE_SETS[resource_set])
    base = packer.write_file(add_store_changes(local))
    packer.assert_packs(base, "--fixed", local.copy_with(greeting="Hello"))
    app, directory = push_to_copy(direct, packer.bundle, add_store_changes(local, derived_id=7))
    archive = directory / "res/resources.apk"
    assert resolve_resource(archive, "string/greeting") == "Hello"
    assert resolve_resource(archive, "xml/splits0") == SPLITS_XML
    assert run_ctl("stable-ids", archive).stdout == run_ctl("stable-ids", base).stdout
    expected_dump = run("aapt2", "dump", "resources", base).stdout.replace('"Helo"', '"Hello"')
    assert run("aapt2", "dump", "resources", archive).stdout == expected_dump
    staged, installed = read_entries(archive), read_entries(app.apks[0])
    assert (staged[MANIFEST], staged[SPLITS_XML]) == (installed[MANIFEST], installed[SPLITS_XML])
    assert "META-INF/patchd-removes" not in staged


def test_a_generated_locale_config_is_kept(packer, direct):
    base = add_store_changes(
        OLD.copy_with(resources={"xml/locales_config.xml": "<locale-config/>"}))
    base = base.copy_with(application_attributes='localeConfig="@xml/locales_config"')
    archive = packer.stage(direct, base, "--fixed",
                           OLD.copy_with(greeting="Hello")) / "res/resources.apk"
    for name in ("xml/splits0", "xml/locales_config"):
        assert resolve_resource(archive, name) == f"res/{name}.xml"
        assert f"res/{name}.xml" in read_entries(archive)


def test_loose_resources_keep_the_stores_resource(packer, direct):
    base = add_store_changes(add_entries(OLD, {"META-INF/LICENSE": "text"}))
    directory = packer.stage(direct, base, "--res", OLD.copy_with(greeting="Hello"))
    assert resolve_resource(directory / "res/resources.apk", "xml/splits0") == SPLITS_XML
    assert "channel stamp" not in packer.output


def test_a_signing_block_may_hold_a_channel(packer, direct):
    data = packer.write_file(OLD).read_bytes()
    (directory_offset,) = struct.unpack_from("<I", data, len(data) - 6)
    walle_pair = struct.pack("<QI", 4 + 19, 0x71777777) + b'{"channel":"store"}'
    size = struct.pack("<Q", len(walle_pair) + 24)
    block = size + walle_pair + size + b"APK Sig Block 42"
    installed = packer.write_file(data[:directory_offset] + block + data[directory_offset:-6]
                                  + struct.pack("<IH", directory_offset + len(block), 0))
    packer.assert_packs(OLD, "--fixed", OLD.copy_with(greeting="Hello"))
    _, directory = push_to_copy(direct, packer.bundle, installed)
    assert resolve_resource(directory / "res/resources.apk", "string/greeting") == "Hello"


@pytest.mark.parametrize("old, new", [("<b>bold</b>", "<i>bold</i>"), ("two", "three"),
                                      ("<b>bold</b> word", "<b>bold word</b>")])
def test_a_changed_style_or_array_is_carried_for_a_store_base(packer, old, new):
    fixed = OLD.copy_with(resources={name: text.replace(old, new) for name, text in STYLED.items()})
    assert packer.assert_packs(add_store_changes(OLD.copy_with(resources=STYLED)), "--fixed",
                               fixed) == ["res/resources.apk"]


@pytest.mark.parametrize("path, source, name, expected_value", [
    ("xml/added.xml", "<added/>", "xml/added", "res/xml/added.xml"),
    ("raw/added.txt", "text", "xml/splits0", SPLITS_XML),
])
def test_a_new_resource_must_not_take_the_stores_id(packer, direct, path, source, name,
                                                    expected_value):
    base, fixed = packer.write_file(add_store_changes(OLD)), OLD.copy_with(resources={path: source})
    assert any("xml/splits0" in line for line in packer.get_refusals(base, "--fixed", fixed))
    ids = run_ctl("stable-ids", base).stdout
    directory = packer.stage(direct, base, "--fixed", fixed.copy_with(stable_ids=ids))
    archive = directory / "res/resources.apk"
    assert resolve_resource(archive, name) == expected_value
    assert SPLITS_XML in read_entries(archive)
    assert set(ids.splitlines()) < set(run_ctl("stable-ids", archive).stdout.splitlines())


def test_a_store_may_raise_min_sdk_but_a_fix_may_not(packer):
    def set_min_sdk(app, level):
        return app.copy_with(in_manifest=f'<uses-sdk android:minSdkVersion="{level}"/>')

    base = set_min_sdk(add_store_changes(OLD), 29)
    assert packer.assert_packs(base, "--fixed", set_min_sdk(CODE_FIX, 27)) == ["dex/classes2.dex"]
    assert "minSdkVersion" in packer.assert_refuses(base, "--fixed", set_min_sdk(CODE_FIX, 30))


@pytest.mark.parametrize("name", ["TINKER_ID", "com.bugsnag.android.BUILD_UUID", "BUILD_TIME",
                                  "io.sentry.proguard-uuid", "UMENG_CHANNEL", "TD_CHANNEL_ID"])
def test_build_ids_and_channels_may_differ_in_the_fix(packer, name):
    base = add_meta_data(OLD, name, "old")
    for fixed in (add_meta_data(CODE_FIX, name, "new"), CODE_FIX):
        assert packer.assert_packs(base, "--fixed", fixed) == ["dex/classes2.dex"]
        assert f"{name} differs, and each device keeps its installed value" in packer.output


@pytest.mark.parametrize("name", [
    "com.google.android.geo.API_KEY", "org.patchd.instant", "CHANNEL_API_KEY",
    "com.google.firebase.messaging.default_notification_channel_id"])
def test_other_meta_data_changes_are_refused(packer, name):
    base = add_store_changes(add_meta_data(OLD, name, "old"))
    (refusal,) = packer.get_refusals(base, "--fixed", add_meta_data(CODE_FIX, name, "new"))
    assert f"the manifest changes <meta-data> {name} (value)" in refusal


def test_extract_native_libs_is_compared_if_no_store_set_it(packer):
    fixed = CODE_FIX.copy_with(application_attributes='android:extractNativeLibs="false"')
    assert "extractNativeLibs" in packer.assert_refuses(OLD, "--fixed", fixed)


CHANNEL_FILES = {"META-INF/channel": "store", "META-INF/market.json": "{}", "META-INF/c_store": ""}
COPIES = {
    "plain": OLD,
    "umeng": add_meta_data(OLD, "UMENG_CHANNEL", "default"),
    "meta-data": add_meta_data(add_meta_data(OLD, "UMENG_CHANNEL", "store"), "source", "7"),
    "files": add_entries(OLD, CHANNEL_FILES),
    "signer": add_entries(OLD, {"pinlist.meta": "ranges", "META-INF/CERT.SF": "digests"}),
}


@pytest.mark.parametrize("base_name, installed_name", [
    ("plain", "meta-data"), ("plain", "files"), ("plain", "signer"), ("files", "meta-data"),
    ("signer", "files"), ("umeng", "meta-data"), ("files", "files")])
def test_a_copy_keeps_its_manifest_and_channel_files(packer, device, base_name, installed_name):
    fixed = packer.write_file(add_entries(CODE_FIX.copy_with(greeting="Hello"),
                                          {SERVICE: "a.Other\n"}))
    packer.assert_packs(COPIES[base_name], "--fixed", fixed)
    app, directory = push_to_copy(device, packer.bundle, COPIES[installed_name])
    expected = read_entries(fixed) | {MANIFEST: read_entries(app.apks[0])[MANIFEST]}
    del expected["lib/x86_64/libsample.so"]
    if installed_name == "files":
        expected |= {name: text.encode() for name, text in CHANNEL_FILES.items()}
    code, resources = directory / "dex/base.apk", directory / "res/resources.apk"
    assert read_entries(code) | read_entries(resources) == expected


def test_a_java_resource_in_meta_inf_is_patched_without_reading_the_copy(packer, direct):
    text = "".join(f"key{index}={index * index}\n" for index in range(200))
    base = add_entries(OLD, {"META-INF/app.properties": text, "META-INF/channel": text + "a"})
    changes = {"META-INF/app.properties": text + "fixed", "META-INF/added": "added",
               "assets/channel": text + "a",
               "assets/copy": read_entries(packer.write_file(OLD))[MANIFEST]}
    packer.assert_packs(base, "--fixed", add_entries(OLD, changes | {"META-INF/channel": "local"}))
    installed = add_entries(COPIES["meta-data"], {"META-INF/app.properties": "other",
                                                  "META-INF/added": "", "META-INF/channel": "b"})
    _, directory = push_to_copy(direct, packer.bundle, installed)
    with zipfile.ZipFile(directory / "dex/base.apk") as code:
        assert len(code.namelist()) == len(set(code.namelist()))
        assert code.read("META-INF/app.properties").decode() == text + "fixed"
        assert (code.read("META-INF/added"), code.read("META-INF/channel")) == (b"added", b"b")
    resources = read_entries(directory / "res/resources.apk")
    assert resources["assets/copy"] == changes["assets/copy"]


def test_a_reinstall_from_another_channel_is_staged_again(packer, device):
    packer.assert_packs(OLD, "--fixed", OLD.copy_with(greeting="Hello"))
    push_to_copy(device, packer.bundle, OLD)
    app, directory = push_to_copy(device, packer.bundle, COPIES["meta-data"])
    staged = read_entries(directory / "res/resources.apk")
    assert staged[MANIFEST] == read_entries(app.apks[0])[MANIFEST]


def test_another_build_with_the_same_version_code_is_refused(packer, direct):
    base = add_meta_data(OLD, "TINKER_ID", "one")
    packer.assert_packs(base, "--fixed", base.copy_with(answer=42))
    for other in [
        base.copy_with(answer=40), base.copy_with(greeting="Hi"),
        base.copy_with(version_name="1.1"),
        base.copy_with(resources={"values/more.xml": format_strings_xml(other="Other")}),
        base.copy_with(in_manifest='<uses-permission android:name="android.permission.CAMERA"/>'),
        add_meta_data(OLD, "TINKER_ID", "two"), add_meta_data(base, "org.patchd.prepend", "true"),
        add_entries(base, {"META-INF/library.version": "2"}),
        add_entries(base, {"META-INF/services/io.grpc.ManagedChannelProvider": "a.B"}),
    ]:
        direct.install(other)
        result = direct.push(packer.bundle, check=False)
        assert result.returncode == 1 and "pack it against that APK" in result.stderr, other


def remove_build_identity(packer):
    """Rewrites the bundle to what a reader without the two fields sees, and returns its BaseApk."""
    manifest, payload = wire.split_bundle(packer.bundle.read_bytes())
    assert not manifest.features
    (apk,) = manifest.patch.apks
    apk.ClearField("build_identity")
    apk.ClearField("distribution_indices")
    packer.bundle.write_bytes(wire.build_bundle(manifest, payload, packer.publisher.key))
    return apk


def test_a_bundle_without_build_identity_matches_by_base_identity(packer, direct):
    entries = {"META-INF/channel": "store", "pinlist.meta": "ranges"}
    base = packer.write_file(add_entries(OLD, entries))
    fixed = add_entries(OLD.copy_with(greeting="Hello"), {SERVICE: "a.Other\n"})
    packer.assert_packs(base, "--fixed", fixed)
    with zipfile.ZipFile(base) as archive:
        records = sorted(entry.filename.encode() + struct.pack("<xIQ", entry.CRC, entry.file_size)
                         for entry in archive.infolist())
    expected_identity = hashlib.blake2b(b"".join(records), digest_size=16).digest()
    assert remove_build_identity(packer).identity == expected_identity

    direct.install(OLD)
    assert "pack it against that APK" in direct.push(packer.bundle, check=False).stderr
    _, directory = push_to_copy(direct, packer.bundle, base)
    assert read_entries(directory / "dex/base.apk")["META-INF/channel"] == b"store"
    assert resolve_resource(directory / "res/resources.apk", "string/greeting") == "Hello"


def test_a_stored_install_without_build_identity_is_completed(packer, device, publisher):
    packer.assert_packs(COPIES["files"], "--fixed", CODE_FIX)
    remove_build_identity(packer)
    app, _ = push_to_copy(device, packer.bundle, COPIES["files"])
    device.stop()
    (store_pb,) = wire.generate_modules("store")
    with wire.switch_euid(device.daemon_uid), \
            closing(sqlite3.connect(device.store / "patchd.db")) as database, database:
        [[blob]] = database.execute("SELECT install FROM packages")
        install = store_pb.Install.FromString(blob)
        install.apks[0].ClearField("build_identity")
        database.execute("UPDATE packages SET install = ?", [install.SerializeToString()])
    device.start()
    assert device.run_app(app) == 1
    device.push(packer.bundle)
    device.push(publisher.pack(OLD, OLD.copy_with(answer=43), 2))
    assert device.run_app(app) == 2


@pytest.mark.parametrize("indices", [[2, 1], [1000]])
def test_invalid_distribution_indices_are_reported(packer, direct, indices):
    packer.assert_packs(OLD, "--fixed", CODE_FIX)
    manifest, payload = wire.split_bundle(packer.bundle.read_bytes())
    manifest.patch.apks[0].distribution_indices.extend(indices)
    packer.bundle.write_bytes(wire.build_bundle(manifest, payload, packer.publisher.key))
    app = direct.install(OLD)
    result = direct.push(packer.bundle, check=False)
    assert result.returncode == 1 and "distribution_indices" in result.stdout + result.stderr
    assert not direct.list_patch_dirs(app)


def set_compression_method(apk, method):
    """Changes the method number of every entry, and leaves its data as it is."""
    data = bytearray(apk.read_bytes())
    with zipfile.ZipFile(apk) as archive:
        offset = archive.start_dir
        for entry in archive.infolist():
            offset = data.index(b"PK\1\2", offset) + 4
            struct.pack_into("<H", data, offset + 6, method)
            struct.pack_into("<H", data, entry.header_offset + 8, method)
    apk.write_bytes(data)
    return apk


def test_an_unknown_compression_method_is_read_as_android_reads_it(packer, direct):
    base, fixed = packer.write_file(OLD), packer.write_file(CODE_FIX.copy_with(greeting="Hello"))
    expected = read_entries(fixed)
    directory = packer.stage(direct, set_compression_method(base, 0x1234),
                             "--fixed", set_compression_method(fixed, 9))
    assert (directory / "dex/classes2.dex").read_bytes() == expected["classes2.dex"]
    assert read_entries(directory / "res/resources.apk") == {
        name: expected[name] for name in (MANIFEST, "resources.arsc", "assets/notice.txt")}
