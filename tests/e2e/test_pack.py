"""The contents of a `patchctl pack --fixed` bundle, as the real daemon stages them."""
import io
import os
import random
import shutil
import zipfile
from pathlib import Path

import pytest
from packing import format_class, inspect_bundle, run_ctl, run_failing_ctl

from support.device import run
from support.sample import (
    ANSWER,
    MAIN,
    NEW,
    OLD,
    assemble_dex,
    compile_library,
    read_entries,
    write_entries,
)

SERVICE = "META-INF/services/com.example.sample.Service"
MARKER = "META-INF/patchd-removes"
GREETING = "com.example.sample:string/greeting"
EXTRA = format_class("com/example/sample/Extra")


def resolve_resource(apk, name, language="en"):
    tool = Path(os.environ["PATCHD_BUILD"], "tests/unit/pack/ask_android")
    result = run(tool, apk, language, name, check=False)
    assert result.returncode in (0, 1), result.stderr
    return None if result.returncode else result.stdout


def read_staged_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes()
            for path in directory.glob("*/**/*") if path.is_file()}


def test_code_resources_and_a_library_are_staged(packer, direct):
    fixed = packer.write_file(NEW.copy_with(version_code=2, version_name="1.1",
                                            german_greeting="Grüß dich"))
    directory = packer.stage(direct, OLD, "--fixed", fixed)
    files, expected = read_staged_files(directory), read_entries(fixed)
    assert sorted(files) == ["dex/classes2.dex", "lib/x86_64/libsample.so", "res/resources.apk"]
    assert files["dex/classes2.dex"] == expected["classes2.dex"]
    assert files["lib/x86_64/libsample.so"] == expected["lib/x86_64/libsample.so"]

    resources = directory / "res/resources.apk"
    assert resolve_resource(resources, GREETING) == "Hello"
    assert resolve_resource(resources, GREETING, "de") == "Grüß dich"
    assert resolve_resource(resources, "notice.txt") == "An asset of the sample app.\n"
    assert read_entries(resources) == {
        "AndroidManifest.xml": read_entries(packer.write_file(OLD))["AndroidManifest.xml"],
        "resources.arsc": expected["resources.arsc"],
        "assets/notice.txt": expected["assets/notice.txt"],
    }
    assert zipfile.ZipFile(resources).getinfo("resources.arsc").compress_type == zipfile.ZIP_STORED
    run("zipalign", "-c", "4", resources)


def test_assets_are_added_changed_and_deleted(packer, direct):
    base = OLD.copy_with(entries={"assets/changed": "old", "assets/kept": "kept"})
    fixed = OLD.copy_with(entries={"assets/changed": "new", "assets/kept": "kept",
                                   "assets/日本.txt": "語",
                                   "assets/empty": "", "assets/notice.txt": None})
    resources = packer.stage(direct, base, "--fixed", fixed) / "res/resources.apk"
    names = ["changed", "kept", "日本.txt", "empty", "notice.txt"]
    assert [resolve_resource(resources, name) for name in names] == ["new", "kept", "語", "", None]
    assert MARKER in read_entries(resources)


def test_a_deleted_translation_is_removed(packer, direct):
    fixed = OLD.copy_with(resources={"values-de/strings.xml": "<resources/>"})
    resources = packer.stage(direct, OLD, "--fixed", fixed) / "res/resources.apk"
    assert resolve_resource(resources, GREETING, "de") == "Helo"
    assert MARKER in read_entries(resources)


def test_resources_outside_res_are_resources(packer, direct):
    def create_obfuscated_app(text):
        entries = read_entries(packer.write_file(OLD.copy_with(resources={"raw/a.txt": text})))
        entries["r/a/b/c/d.txt"] = entries.pop("res/raw/a.txt")
        entries["resources.arsc"] = entries["resources.arsc"].replace(b"res/raw/a", b"r/a/b/c/d")
        return write_entries(packer.directory / f"{text}.apk", entries)

    files = read_staged_files(packer.stage(direct, create_obfuscated_app("old"), "--fixed",
                                           create_obfuscated_app("new")))
    assert list(files) == ["res/resources.apk"]
    assert read_entries(files["res/resources.apk"])["r/a/b/c/d.txt"] == b"new"


@pytest.mark.parametrize("entries, reason", [
    ({SERVICE: "com.example.sample.Other\n"}, f"{SERVICE} is changed"),
    ({SERVICE: None}, f"{SERVICE} is removed"),
    ({"data.properties": "a=1"}, "data.properties is added"),
    ({"classes2.dex": None}, "com.example.sample.Answer is removed"),
    ({"classes2.dex": (EXTRA,)}, "com.example.sample.Answer is removed"),
    ({"classes3.dex": (MAIN, EXTRA)}, "com.example.sample.Main is defined twice"),
    ({"classes4.dex": (EXTRA,)}, "numbered out of sequence"),
])
def test_one_complete_archive_omits_deleted_entries(packer, direct, entries, reason):
    entries = {name: assemble_dex(*it) if isinstance(it, tuple) else it
               for name, it in entries.items()}
    fixed = packer.write_file(OLD.copy_with(entries=entries))
    files = read_staged_files(packer.stage(direct, OLD, "--fixed", fixed))
    assert reason in packer.output
    assert list(files) == ["dex/base.apk"]
    others = ("AndroidManifest.xml", "resources.arsc", "lib/")
    assert read_entries(files["dex/base.apk"]) == {
        name: contents for name, contents in read_entries(fixed).items()
        if not name.startswith(others)}


def test_classes_may_be_added_or_move_between_dex_files(packer):
    added = OLD.copy_with(entries={"classes3.dex": assemble_dex(EXTRA)})
    assert packer.assert_packs(OLD, "--fixed", added) == ["dex/classes3.dex"]
    merged = OLD.copy_with(entries={"classes.dex": assemble_dex(MAIN, ANSWER),
                                    "classes2.dex": None})
    assert packer.assert_packs(OLD, "--fixed", merged) == ["dex/classes.dex"]


def test_exclude_leaves_entries_as_the_base_has_them(packer, direct):
    fixed = NEW.copy_with(entries={SERVICE: None, "assets/a/b": "added",
                                   "assets/notice.txt": "new"})
    patterns = ["META-INF/*", "assets/*", "*.so", "typo"]
    directory = packer.stage(direct, OLD, "--fixed", fixed, *[f"--exclude={it}" for it in patterns])
    assert sorted(read_staged_files(directory)) == ["dex/classes2.dex", "res/resources.apk"]
    resources = read_entries(directory / "res/resources.apk")
    assert resources["assets/notice.txt"].startswith(b"An asset") and "assets/a/b" not in resources
    for words in [f"{SERVICE} (removed)", "assets/a/b (added)", "libsample.so (changed)",
                  "'typo' matches no entry"]:
        assert words in packer.output


def test_build_metadata_is_reported_and_stages_no_archive(packer):
    names = ["META-INF/version-control-info.textproto", "assets/dexopt/baseline.prof"]
    base = OLD.copy_with(entries=dict.fromkeys(names, "old"))
    fixed = OLD.copy_with(answer=42, entries=dict.fromkeys(names, "new"))
    assert packer.assert_packs(base, "--fixed", fixed) == ["dex/classes2.dex"]
    assert all(f"installed APK: {name} (changed)" in packer.output for name in names)


def test_each_split_gets_its_own_files(packer, direct):
    abis = ("x86_64", "arm64-v8a")
    base = OLD.copy_with(abis=abis).write_splits(packer.directory / "old splits")
    fixed = NEW.copy_with(abis=abis, feature_answer=42, german_greeting="Hallo", version_code=2)
    fixed = fixed.write_splits(packer.directory / "new splits")
    (base / "._base.apk").write_text("macOS")
    packer.assert_packs(base, "--fixed", fixed)
    assert [(each["path"], each["split"]) for each in inspect_bundle(packer.bundle)["files"]] == [
        ("dex/classes2.dex", None), ("dex/split_feature.classes.dex", "feature"),
        ("res/resources.apk", None), ("res/split_config.de.apk", "config.de"),
        ("lib/arm64-v8a/libsample.so", "config.arm64_v8a"),
        ("lib/x86_64/libsample.so", "config.x86_64")]

    for absent in ["._base.apk", "split_feature.apk", "split_config.arm64_v8a.apk"]:
        (base / absent).unlink()
    app = direct.install(base, OLD.package, OLD.version_code)
    direct.push(packer.bundle)
    (directory,) = direct.list_patch_dirs(app)
    assert sorted(read_staged_files(directory)) == [
        "dex/classes2.dex", "lib/x86_64/libsample.so", "res/resources.apk",
        "res/split_config.de.apk"]
    assert resolve_resource(directory / "res/split_config.de.apk", GREETING, "de") == "Hallo"


def test_a_library_may_change_for_some_abis(packer):
    base = OLD.copy_with(abis=("x86_64", "x86", "arm64-v8a"))
    fixed = base.copy_with(entries={"lib/x86/libsample.so": compile_library(42, "x86")})
    assert packer.assert_packs(base, "--fixed", fixed) == ["lib/x86/libsample.so"]
    assert "warning: libsample.so is not patched for arm64-v8a, x86_64" in packer.output


class UnseekableStream(io.BytesIO):
    """Makes zipfile write data descriptors."""

    def seek(self, *position):
        raise OSError


def add_data_descriptors(source, target):
    pipe = UnseekableStream()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in reversed(read_entries(source).items()):
            archive.writestr(name, contents)
    assert b"PK\7\x08" in pipe.getvalue()
    target.write_bytes(pipe.getvalue())


def convert_to_zip64(source, target):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, contents in read_entries(source).items():
                archive.writestr(name, contents)
    assert b"PK\6\6" in target.read_bytes()


def stamp_apk(source, target):
    shutil.copy(source, target)
    with zipfile.ZipFile(target, "a") as archive:
        archive.writestr("META-INF/channel_store", "")
        archive.writestr("assets/", "")
        archive.comment = b"channel=store PK\5\6"


def sign_apk(source, target):
    key, certificate = target.with_suffix(".pk8"), target.with_suffix(".pem")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-keyout", f"{key}.pem", "-out", certificate)
    run("openssl", "pkcs8", "-topk8", "-nocrypt", "-in", f"{key}.pem", "-outform", "DER",
        "-out", key)
    run("apksigner", "sign", "--key", key, "--cert", certificate, "--v1-signing-enabled", "true",
        "--out", target, source)
    assert b"APK Sig Block 42" in target.read_bytes()


@pytest.mark.parametrize("repack", [add_data_descriptors, convert_to_zip64, stamp_apk, sign_apk])
def test_how_an_apk_is_zipped_or_signed_makes_no_difference(packer, direct, repack):
    plain, repacked = packer.write_file(OLD), packer.directory / "repacked.apk"
    repack(plain, repacked)
    assert "nothing to patch" in packer.assert_refuses(plain, "--fixed", repacked)
    assert "nothing to patch" in packer.assert_refuses(repacked, "--fixed", plain)
    packer.assert_packs(plain, "--fixed", OLD.copy_with(entries={"assets/new": "new"}))
    app = direct.install(repacked, OLD.package, OLD.version_code)
    direct.push(packer.bundle)
    resources = direct.list_patch_dirs(app)[0] / "res/resources.apk"
    assert ((resolve_resource(resources, "new"), resolve_resource(resources, GREETING))
            == ("new", "Helo"))
    assert zipfile.ZipFile(resources).getinfo("resources.arsc").compress_type == zipfile.ZIP_STORED


def test_the_same_inputs_give_the_same_bytes(packer):
    packer.assert_packs(OLD, "--fixed", NEW)
    first = packer.bundle.read_bytes()
    packer.assert_packs(OLD, "--fixed", NEW)
    assert packer.bundle.read_bytes() == first
    assert [path.name for path in packer.directory.glob("fix.*")] == ["fix.patchd"]


def test_inspect_shows_the_pack_options(packer, publisher):
    packer.assert_packs(OLD, "--fixed", NEW, "--sdk", "28-33", "--rollout", "0")
    displayed = inspect_bundle(packer.bundle, "--public-key", publisher.key.with_suffix(".pub"))
    expected = {"kind": "patch", "package": OLD.package, "number": 1, "version_code": 1,
                "min_sdk": 28, "max_sdk": 33, "rollout": 0, "key": publisher.key_id,
                "verified": True, "size": packer.bundle.stat().st_size}
    assert {name: displayed[name] for name in expected} == expected
    assert all(displayed["payload"][kind] for kind in ("dex", "res", "lib"))
    assert "API 28 to 33" in run_ctl("inspect", packer.bundle).stdout


def test_inspect_checks_the_payload(packer):
    noise = random.Random(1).randbytes(300000)
    packer.assert_packs(OLD, "--fixed", OLD.copy_with(entries={"assets/big": noise}))
    whole = packer.bundle.read_bytes()
    for damaged, words in [(whole[:-1] + bytes([whole[-1] ^ 1]), "chunk 2 of 2"),
                           (whole[:-1], "cut short"), (whole + b"\n", "bytes after its end")]:
        assert words in run_failing_ctl("inspect", packer.write_file(damaged))
    assert "an APK, not a patchd bundle" in run_failing_ctl("inspect", packer.write_file(OLD))


def test_inspect_reads_signed_commands(publisher):
    patch = ["--package", "com.example.a", "--number", 7]
    revoke = inspect_bundle(publisher.sign_command("revoke", *patch))
    assert (revoke["kind"], revoke["package"], revoke["number"]) == ("revoke", "com.example.a", 7)
    rollout = publisher.sign_command("rollout", *patch, "--percent", 30)
    assert inspect_bundle(rollout)["rollout"] == 30
    assert "patch 7 of com.example.a to 30%" in run_ctl("inspect", rollout).stdout
    retire = inspect_bundle(publisher.sign_command("retire"))
    assert (retire["kind"], retire["key"]) == ("retire", publisher.key_id)


def test_the_code_archive_has_java_resources_under_res_and_lib(packer, direct):
    java_resources = {"res/messages.properties": b"text",
                      "lib/linux-x86-64/libjna.so": compile_library(1),
                      "lib/x86_64/libx.so.1": compile_library(2)}
    fixed = OLD.copy_with(resources={"raw/sound.txt": "sound"}, entries=java_resources)
    base = fixed.copy_with(entries={**java_resources,
                                    "classes3.dex": assemble_dex(format_class("app/Removed"))})
    archive = read_entries(packer.stage(direct, base, "--fixed", fixed) / "dex/base.apk")
    assert {name: contents for name, contents in archive.items()
            if name.startswith(("res/", "lib/"))} == java_resources
    changed = fixed.copy_with(entries={**java_resources, "res/messages.properties": "new"})
    assert packer.assert_packs(fixed, "--fixed", changed) == ["dex/base.apk", "res/resources.apk"]
