"""The inputs that `patchctl pack` refuses, and the items that its errors name."""
import struct

import pytest
from packing import format_class, format_method, inspect_bundle, run_ctl, run_failing_ctl

from support.device import run
from support.sample import (
    MAIN,
    NEW,
    OLD,
    assemble_dex,
    compile_library,
    format_strings_xml,
    write_entries,
)

LIBRARY = "lib/x86_64/libsample.so"


def test_manifest_changes_need_force(packer):
    base = OLD.copy_with(in_application='<receiver android:name="a.Old"/>'
                                        '<service android:name="a.Kept" android:exported="false"/>')
    fixed = NEW.copy_with(in_manifest='<uses-permission android:name="android.permission.CAMERA"/>',
                          in_application='<activity android:name="a.New"/>'
                                         '<service android:name="a.Kept" android:exported="true"/>')
    expected = ["the manifest adds <activity> a.New", "the manifest removes <receiver> a.Old",
                "the manifest changes <service> a.Kept (exported)",
                "the manifest adds <uses-permission> android.permission.CAMERA"]
    assert packer.get_refusals(base, "--fixed", fixed) == expected
    assert packer.get_refusals(base, "--fixed", fixed, "--exclude", "*.xml") == expected
    assert packer.assert_packs(base, "--fixed", fixed, "--force")
    assert all(f"warning: {line}\n" in packer.output for line in expected)


def test_allow_overrides_only_the_named_checks(packer):
    fixed = OLD.copy_with(in_application='<activity android:name="a.New"/>',
                          resources={"values/more.xml": format_strings_xml(apple="New")})
    assert ("add --allow manifest --allow resource-ids"
            in packer.assert_refuses(OLD, "--fixed", fixed))
    packer.get_refusals(OLD, "--fixed", fixed, "--allow", "manifest")
    assert packer.check_names == {"resource-ids"}
    assert packer.assert_packs(OLD, "--fixed", fixed, "--allow", "manifest", "--allow",
                               "resource-ids")
    packer.get_refusals(OLD, "--fixed", OLD)
    assert packer.check_names == {"no-change"}
    for name, cause in ("manifests", "is not a check"), ("no-change", "cannot be overridden"):
        output = packer.assert_refuses(OLD, "--fixed", fixed, "--allow", name, status=2)
        assert f"'{name}' {cause}: --allow takes manifest, resource-ids, " in output
        assert "tinker-test-files\n" in output


def test_moved_ids_are_refused_and_stable_ids_fixes_them(packer):
    fixed = OLD.copy_with(resources={"values/more.xml": format_strings_xml(apple="New")})
    assert packer.get_refusals(OLD, "--fixed", fixed) == [
        "the resource id of string/greeting moved from 0x7f010000 to 0x7f010001",
        "the resource id of string/label moved from 0x7f010001 to 0x7f010002"]
    assert "patchctl stable-ids" in packer.assert_refuses(OLD, "--fixed", fixed)
    assert packer.assert_packs(OLD, "--fixed", fixed, "--force") == ["res/resources.apk"]
    ids = run_ctl("stable-ids", packer.write_file(OLD)).stdout
    assert (packer.assert_packs(OLD, "--fixed", fixed.copy_with(stable_ids=ids))
            == ["res/resources.apk"])
    assert run_ctl("stable-ids", OLD.write_splits(packer.directory / "splits")).stdout == ids


def test_a_resource_may_be_removed_but_its_id_is_not_reused(packer):
    base = OLD.copy_with(resources={"values/more.xml": format_strings_xml(yes="Yes")})
    assert packer.assert_packs(base, "--fixed", OLD) == ["res/resources.apk"]
    fixed = OLD.copy_with(resources={"values/more.xml": format_strings_xml(no="No")})
    assert packer.get_refusals(base, "--fixed", fixed) == [
        "the resource id 0x7f010002 moved from string/yes to string/no"]


def test_sparse_tables_are_read(packer):
    many = format_strings_xml(**{f"s{i:02}": "x" for i in range(40)})
    app = OLD.copy_with(resources={"values/more.xml": many,
                                   "values-fr/more.xml": format_strings_xml(s39="y")})
    sparse = app.copy_with(link_options=("--enable-sparse-encoding",))
    assert packer.assert_packs(app, "--fixed", sparse) == ["res/resources.apk"]
    ids = run_ctl("stable-ids", packer.write_file(sparse)).stdout
    assert ids == run_ctl("stable-ids", packer.write_file(app)).stdout and ids.count("\n") == 42


def test_collapsed_names_are_matched_by_contents(packer):
    def collapse_names(app):
        path = packer.write_file(app)
        run("aapt2", "optimize", "--enable-resource-obfuscation", "-o", f"{path}.apk", path)
        return f"{path}.apk"

    base = collapse_names(OLD)
    assert "names are collapsed" in run_failing_ctl("stable-ids", base)
    assert packer.assert_packs(base, "--fixed", collapse_names(NEW))
    assert "names are collapsed" in packer.output
    grown = collapse_names(
        OLD.copy_with(resources={"values/more.xml": format_strings_xml(zebra="New")}))
    assert packer.assert_packs(base, "--fixed", grown) == ["res/resources.apk"]
    shifted = collapse_names(
        OLD.copy_with(resources={"values/more.xml": format_strings_xml(home="New")}))
    (refusal,) = packer.get_refusals(base, "--fixed", shifted, "--allow", "manifest")
    assert refusal.endswith("moved from 0x7f010001 to 0x7f010002")


def test_a_file_that_the_table_names_cannot_be_excluded(packer):
    fixed = OLD.copy_with(resources={"xml/new.xml": "<a/>"})
    assert packer.get_refusals(OLD, "--fixed", fixed, "--exclude", "res/*") == [
        "the resource table names res/xml/new.xml, which the patched app would lack"]


@pytest.mark.parametrize("name, contents, words", [
    (LIBRARY, "x86", "is built for x86 (32-bit ELF"),
    (LIBRARY, "arm64-v8a", "is built for arm64-v8a (64-bit ELF"),
    (LIBRARY, b"#!/bin/sh", "is not an ELF file"),
    (LIBRARY, None, "is removed"),
    ("lib/x64/libsample.so", "x86_64", "is not in the directory of an Android ABI"),
])
def test_force_does_not_allow_an_unloadable_library(packer, name, contents, words):
    contents = compile_library(42, contents) if isinstance(contents, str) else contents
    (refusal,) = packer.get_refusals(OLD, "--fixed", NEW.copy_with(entries={name: contents}),
                                     "--force")
    assert refusal.startswith(f"{name} {words}")


def test_data_files_may_have_library_names(packer):
    def create_firmware(answer):
        hexagon_machine = struct.pack("<H", 164)
        return compile_library(answer, "x86")[:18] + hexagon_machine + compile_library(answer,
                                                                                       "x86")[20:]

    data, firmware = "lib/x86_64/libdata.so", "lib/x86_64/libskel.so"
    added = OLD.copy_with(entries={data: "model", firmware: create_firmware(1)})
    assert packer.assert_packs(OLD, "--fixed", added) == [data, firmware]
    changed = OLD.copy_with(entries={data: "new model", firmware: create_firmware(2)})
    assert packer.assert_packs(added, "--fixed", changed) == [data, firmware]
    outside_abi = OLD.copy_with(entries={"lib/models/libdata.so": "model"})
    assert packer.assert_packs(OLD, "--fixed", outside_abi) == ["dex/base.apk"]


def test_a_versioned_library_is_a_library(packer):
    name = "lib/x86_64/libx.so.1.2"
    base = OLD.copy_with(entries={name: compile_library(1)})
    assert (packer.assert_packs(base, "--fixed", OLD.copy_with(entries={name: compile_library(2)}))
            == [name])
    assert packer.assert_packs(
        base, "--lib", f"x86_64={packer.write_file(compile_library(2), 'libx.so.1.2')}") == [name]
    packer.get_refusals(base, "--fixed", OLD.copy_with(entries={name: compile_library(2, "x86")}))
    assert packer.check_names == {"library-format"}


def test_a_library_must_support_the_same_devices_as_the_base(packer):
    (refusal,) = packer.get_refusals(OLD, "--fixed", OLD.copy_with(abis=("x86_64", "x86")))
    assert refusal.startswith("lib/x86/libsample.so would never load")
    header, rest = compile_library(42)[:64], compile_library(42)[64:]
    small_pages = header + rest.replace(struct.pack("<Q", 16384), struct.pack("<Q", 4096))
    (refusal,) = packer.get_refusals(OLD, "--fixed", OLD.copy_with(entries={LIBRARY: small_pages}))
    assert "16 KB pages" in refusal
    assert packer.assert_packs(OLD.copy_with(abis=()), "--fixed", OLD) == [LIBRARY]


def build_loader_dex(value=1, line=1):
    body = [f".line {line}", ":start", 'const-string v0, "zebra"', ":end", f"const v1, {value}",
            ".catch Ljava/lang/Error; {:start .. :end} :end"]
    return format_class("org/patchd/Loader", format_method("static load()V", *body))


def add_classes(*classes):
    return OLD.copy_with(entries={"classes3.dex": assemble_dex(*classes)})


def test_the_loader_cannot_change(packer):
    base = add_classes(build_loader_dex())
    assert packer.assert_packs(base, "--fixed",
                               add_classes(build_loader_dex(line=9), MAIN.replace("Main", "A")))
    (refusal,) = packer.get_refusals(base, "--fixed", add_classes(build_loader_dex(value=2)))
    assert refusal.startswith("the class org.patchd.Loader is changed: it is loaded before")
    assert packer.get_refusals(base, "--dex", assemble_dex(build_loader_dex(value=2))) == [refusal]
    assert "org.patchd.Loader is removed" in packer.assert_refuses(base, "--fixed", OLD)

    jni = "lib/x86_64/libpatchd_jni.so"
    assert f"{jni} is changed: it is loaded before" in packer.assert_refuses(OLD.copy_with(entries={
        jni: compile_library(1)}), "--fixed", OLD.copy_with(entries={jni: compile_library(2)}))


@pytest.mark.parametrize("attributes, sdk, warns, lacks", [
    ("", "26-", True, True),
    ('android:name="org.patchd.PatchdApplication"', "26-", False, False),
    ('android:appComponentFactory="org.patchd.PatchdFactory"', "29-", False, False),
    ('android:appComponentFactory="org.patchd.PatchdFactory"', "26-", True, False),
    ('android:appComponentFactory="org.patchd.PatchdFactory"', "-28", True, True),
])
def test_a_base_without_a_loader_gets_a_warning(packer, attributes, sdk, warns, lacks):
    base = OLD.copy_with(application_attributes=attributes)
    packer.assert_packs(base, "--fixed", base.copy_with(answer=42), "--sdk", sdk)
    assert ("warning: the base has no loader" in packer.output) == warns
    assert inspect_bundle(packer.bundle)["base_lacks_loader"] == lacks


def test_another_app_or_no_change_is_refused_even_with_force(packer):
    error = packer.assert_refuses(OLD, "--fixed", NEW.copy_with(package="com.example.other"),
                                  "--force")
    assert "is the package com.example.other, but the base is com.example.sample" in error
    assert ("nothing to patch"
            in packer.assert_refuses(OLD, "--fixed", OLD.copy_with(version_code=2), "--force"))


def test_both_directories_must_hold_the_same_splits(packer):
    base, fixed = OLD.write_splits(packer.directory / "old"), NEW.write_splits(
        packer.directory / "new")
    assert ("has split config.de, which the base lacks"
            in packer.assert_refuses(OLD, "--fixed", fixed))
    assert "lacks the base's split config.de" in packer.assert_refuses(base, "--fixed", NEW)
    assert "but no base APK" in packer.assert_refuses(base / "split_feature.apk", "--fixed", fixed)
    assert "holds no .apk file" in packer.assert_refuses(packer.directory, "--fixed", fixed)
    OLD.write(base / "universal.apk")
    assert "is a base APK too" in packer.assert_refuses(base, "--fixed", fixed)
    OLD.copy_with(version_code=2).write(base / "universal.apk")
    assert ("it is com.example.sample 2, and another"
            in packer.assert_refuses(base, "--fixed", fixed))


def test_isolated_splits_cannot_change(packer):
    app = OLD.copy_with(manifest_attributes='android:isolatedSplits="true"')
    base = app.write_splits(packer.directory / "old")
    fixed = app.copy_with(answer=42, native_answer=42).write_splits(packer.directory / "new")
    assert packer.assert_packs(base, "--fixed", fixed) == ["dex/classes2.dex", LIBRARY]
    (refusal,) = packer.get_refusals(base, "--fixed",
                                     app.copy_with(feature_answer=42).write_splits(fixed))
    assert refusal.startswith("split feature: classes.dex is changed")


def test_a_wrong_file_is_named(packer):
    aab = write_entries(packer.directory / "app.aab", {"BundleConfig.pb": "", "base/dex/a": ""})
    assert "app.aab: this is an Android App Bundle" in packer.assert_refuses(aab, "--fixed", NEW)
    plain = write_entries(packer.directory / "a.zip", {"notes.txt": ""})
    assert "a.zip: this is a plain zip" in packer.assert_refuses(OLD, "--fixed", plain)
    assert ("cut short"
            in packer.assert_refuses(OLD, "--fixed", packer.write_file(NEW).read_bytes()[:-1]))
    assert "cannot open missing.apk" in packer.assert_refuses("missing.apk", "--fixed", NEW)
    broken = OLD.copy_with(entries={"classes2.dex": "text"})
    path = packer.write_file(broken)
    assert (f"{path}: in the fix: classes2.dex: not a dex"
            in packer.assert_refuses(OLD, "--fixed", path))
    assert (f"{path}: in the base: classes2.dex: not a dex"
            in packer.assert_refuses(path, "--fixed", NEW))
    assert "Tinker" in packer.assert_refuses(OLD, "--tinker", NEW)


@pytest.mark.parametrize("options", [
    [], ["--fixed=a", "--dex=b"], ["--tinker=a", "--exclude=*"], ["--lib=liba.so"],
    ["--fixed=a", "--unsigned"], ["--fixed=a", "--rollout=101"],
    *[["--fixed=a", f"--sdk={bad}"] for bad in ["26", "30-26", "-", "0-5", "a-b", "1-2-3"]],
])
def test_usage_errors(packer, options):
    assert packer.assert_refuses("base.apk", *options, status=2)


def test_the_output_never_replaces_an_input_or_a_key(packer, publisher):
    base, fix = packer.write_file(OLD), packer.write_file(assemble_dex(MAIN))
    (packer.directory / "link").symlink_to(publisher.key)
    for protected_file in [base, fix, publisher.key, publisher.key.with_suffix(".pub"),
                           packer.directory / "link", packer.write_file(NEW),
                           packer.write_file(compile_library(1))]:
        before, packer.bundle = protected_file.read_bytes(), protected_file
        assert ("choose another name for -o"
                in run_failing_ctl(*packer.get_arguments(base, "--dex", fix)))
        assert protected_file.read_bytes() == before


def test_a_refusal_leaves_the_earlier_bundle(packer):
    packer.assert_packs(OLD, "--fixed", NEW)
    before = packer.bundle.read_bytes()
    run_failing_ctl(*packer.get_arguments(OLD, "--fixed", OLD))
    assert packer.bundle.read_bytes() == before
