"""Compares the staged files with the output of Tinker's installer for the same patch."""
import json
import zipfile
from pathlib import Path

import pytest

from art import vm
from support import sample
from support.device import get_program_path, run
from tinker.tinker_app import (
    LOADED,
    NEW,
    OLD,
    Fix,
    build_jar,
    change_entries,
    compute_md5,
    edit_patch,
    format_answer_class,
    format_diff_line,
    unsign,
)

ARCHIVES = (".apk", ".jar")


def read_without_crcs(archive):
    """This release of the installer gives the test dex a CRC of 0."""
    with zipfile.ZipFile(archive) as opened:
        for entry in opened.infolist():
            del entry.CRC
        return {name: opened.read(name) for name in opened.namelist()}


def read_tree(directory, read_archive):
    """Returns {path: bytes}, with {name: bytes} as the value for an archive."""
    return {str(path.relative_to(directory)):
            read_archive(path) if path.suffix in ARCHIVES else path.read_bytes()
            for path in directory.rglob("*") if path.is_file()}


def list_stored_names(archive):
    with zipfile.ZipFile(archive) as opened:
        return {entry.filename for entry in opened.infolist()
                if entry.compress_type == zipfile.ZIP_STORED}


def add_nested_diff(upstream, patch, directory):
    """The installer applies a diff to a nested jar, but the builder fails to make one."""
    old = OLD.entries["assets/nested.jar"]
    (directory / "old.dex").write_bytes(sample.read_entries(old)["classes.dex"])
    (directory / "new.dex").write_bytes(format_answer_class("Nested", 2))
    upstream.diff_dex([directory])

    def change(entries):
        unsign(entries)
        entries["assets/nested.jar"] = (directory / "diff").read_bytes()
        line = format_diff_line("nested.jar", "assets", old,
                                compute_md5((directory / "applied.dex").read_bytes()))
        entries["assets/dex_meta.txt"] += line.encode()
    return upstream.sign_patch(edit_patch(patch, directory / "patch.apk", change))


@pytest.fixture(params=["raw", "jar", "protected", "7zip", "nested"])
def fix(request, first, make_fix, upstream, publisher, base, tmp_path_factory):
    if request.param == "raw":
        return first
    if request.param == "jar":
        return make_fix(NEW, 1, mode="jar")
    if request.param == "protected":
        # Tinker numbers the changed classes' files from 1, and a new dex would leave a gap.
        return make_fix(change_entries(NEW, {"classes4.dex": None}), 1, protected=True)
    if request.param == "7zip":
        patch = first.patch.with_name("patch_signed_7zip.apk")
    else:
        patch = add_nested_diff(upstream, first.patch, tmp_path_factory.mktemp("nested"))
    return Fix(patch, publisher.pack(base, None, 1, "--tinker", patch))


def test_same_files_as_tinkers_installer(tinker_device, upstream, base, fix, tmp_path, request):
    tinker_device.device.push(fix.bundle)
    directory = tinker_device.get_directory(fix)
    upstream.install(base, fix.patch, tmp_path)

    staged = read_tree(directory, sample.read_entries)
    carrier = f"{directory.name}.apk"
    assert (directory / carrier).read_bytes() == fix.patch.read_bytes()
    del staged[carrier]
    assert staged == read_tree(tmp_path, read_without_crcs)
    assert {"dex/tinker_classN.apk", "res/resources.apk", "lib/lib/arm64-v8a/libsample.so",
            "lib/lib/x86_64/libadded.so"} <= set(staged)
    code, resources = "dex/tinker_classN.apk", "res/resources.apk"
    assert list_stored_names(directory / code) == set(staged[code])
    assert list_stored_names(directory / resources) == list_stored_names(tmp_path / resources)
    for archive in (code, resources):
        run("zipalign", "-c", "4", directory / archive)
    assert not any((directory / path).stat().st_mode & 0o222 for path in staged)

    assert tinker_device.start() == LOADED
    assert tinker_device.output["protected"] == [str("protected" in request.node.name).lower()]


def test_a_channel_copy_keeps_its_manifest(tinker_device, upstream, base, first, tmp_path):
    stamp = '<meta-data android:name="UMENG_CHANNEL" android:value="store"/>'
    copy = change_entries(OLD, {"META-INF/channel": "store", "META-INF/store.txt": "store"},
                          in_application=stamp + OLD.in_application)
    installed = upstream.sign_apk(copy.write(tmp_path / "copy.apk"))
    tinker_device.app = tinker_device.device.install(installed, OLD.package, OLD.version_code)
    tinker_device.device.push(first.bundle)
    output_directory = tmp_path / "installer"
    output_directory.mkdir()
    upstream.install(installed, first.patch, output_directory)

    staged = sample.read_entries(tinker_device.get_directory(first) / "res/resources.apk")
    assert staged == read_without_crcs(output_directory / "res/resources.apk")
    assert staged["AndroidManifest.xml"] == sample.read_entries(installed)["AndroidManifest.xml"]
    assert tinker_device.start() == LOADED


def test_a_base_with_channel_files_matches_a_copy_without(tinker_device, upstream, publisher, base,
                                                          first,
                                                          tmp_path):
    stamped = change_entries(OLD, {"META-INF/channel": "store", "pinlist.meta": "ranges"})
    packed = upstream.sign_apk(stamped.write(tmp_path / "stamped.apk"))
    tinker_device.device.push(publisher.pack(packed, None, 1, "--tinker", first.patch))
    output_directory = tmp_path / "installer"
    output_directory.mkdir()
    upstream.install(base, first.patch, output_directory)
    assert (sample.read_entries(tinker_device.get_directory(first) / "res/resources.apk")
            == read_without_crcs(output_directory / "res/resources.apk"))


def test_the_fix_has_every_kind_of_change(first):
    """Guards the coverage of test_same_files_as_tinkers_installer."""
    entries = sample.read_entries(first.patch)
    diffs = {name: entry[:6] for name, entry in entries.items()}
    assert {name for name in diffs if diffs[name] == b"DXDIFF"} == {
        "classes.dex", "classes2.dex", "assets/loose.dex"}
    assert {name for name in diffs if diffs[name] == b"MicroM"} == {
        "assets/large.bin", "lib/x86_64/libsample.so", "lib/arm64-v8a/libsample.so"}
    for words in (b"classes3.dex", b"classes4.dex",  b"added.jar"):
        assert words in entries["assets/dex_meta.txt"]
    for words in (b"\nadd:", b"\nmodify:", b"\ndelete:", b"\nstore:", b"\nlarge modify:"):
        assert words in entries["assets/res_meta.txt"]


def test_inspect_accounts_for_the_payload(first):
    report = run(get_program_path("patchctl"), "inspect", first.bundle, "--json").stdout
    sizes = json.loads(report)["payload"]
    assert sum(sizes.values()) == first.patch.stat().st_size
    assert all(sizes.values())


def test_art_runs_the_staged_code(make_tinker_device, first, tmp_path):
    tinker_device = make_tinker_device(sdk=28)
    tinker_device.device.push(first.bundle)
    assert tinker_device.start() == LOADED
    probe = tinker_device.device.root / "probe.jar"
    classes = vm.compile_for_art([Path(__file__).with_name("Probe.java")], tmp_path)
    probe.write_bytes(build_jar(vm.run_dx(classes)))
    art = vm.Art(tinker_device.device.root / "art")

    def get_answers(*files):
        class_path = ":".join(map(str, [*files, tinker_device.app.apks[0], probe]))
        names = ["Answer", "Unchanged", *["Added", "NestedAdded", "Loose"] * bool(files)]
        command = art.get_command("-cp", class_path, "Probe", *names)
        return run(*command, uid=tinker_device.app.get_uid()).stdout.split()

    assert get_answers() == ["false", "41", "3"]
    assert get_answers(*tinker_device.output["code"]) == ["true", "42", "3", "4", "2", "2"]
