"""The patches that `pack --tinker` refuses, compared with Tinker's loader."""
import shutil

import pytest

from support.device import get_program_path, run
from tinker.tinker_app import OLD, PACKAGE_REJECTED, create_app_with_id, edit_patch, unsign
from tinker.upstream import PASSWORD


@pytest.fixture
def pack(publisher, base, tmp_path):
    def pack(patch, *options, base=base):
        return run(get_program_path("patchctl"), "pack", "--key", publisher.key, "--number", 1,
                   "--base", base, "--tinker", patch, "-o", tmp_path / "bundle", *options,
                   check=False)
    return pack


def assert_refused(result, words):
    assert result.returncode == 1 and words in result.stderr, result.stderr


def assert_forcible(pack, patch, words, **base):
    assert_refused(pack(patch, **base), words)
    forced = pack(patch, "--force", **base)
    assert forced.returncode == 0 and words in forced.stderr, forced.stderr


def make_replace_edit(meta, old, new):
    def change(entries):
        name = f"assets/{meta}_meta.txt"
        assert old.encode() in entries[name]
        entries[name] = entries[name].replace(old.encode(), new.encode())
    return change


def test_another_signer_is_refused(pack, upstream, first, tinker_device, tmp_path):
    patch = upstream.sign_patch(edit_patch(first.patch, tmp_path / "patch.apk", unsign), "stranger")
    assert_forcible(pack, patch, "a signer other than the app's")
    tinker_device.device.push(tmp_path / "bundle")
    assert tinker_device.start() == PACKAGE_REJECTED


def test_an_unsigned_patch_is_refused(pack, first, tmp_path):
    assert_forcible(pack, edit_patch(first.patch, tmp_path / "patch.apk", unsign), "is not signed")
    assert_forcible(pack, first.patch, "base APK is not signed", base=OLD.write(tmp_path / "a.apk"))


def test_meta_file_edited_after_signing(pack, upstream, first, tmp_path):
    patch = edit_patch(first.patch, tmp_path / "patch.apk",
                       make_replace_edit("package", "NEW_", "NEXT_"))
    assert_forcible(pack, patch, "package_meta.txt was changed")
    assert pack(upstream.sign_patch(edit_patch(patch, patch, unsign))).returncode == 0


@pytest.mark.parametrize("scheme", [1, 2, 3, "rotated"])
def test_the_apps_signer_is_found_in_each_scheme(pack, upstream, first, scheme, tmp_path):
    base = OLD.write(tmp_path / "base.apk")
    options = [word for each in (1, 2, 3) for word in (
        f"--v{each}-signing-enabled", str(scheme == each).lower())]
    if scheme == "rotated":
        old, new = (("--ks", upstream.get_keystore(name), "--ks-pass", f"pass:{PASSWORD}")
                    for name in ("app", "stranger"))
        run("apksigner", "rotate", "--out", tmp_path / "lineage", "--old-signer", *old,
            "--new-signer", *new)
        options = ["--next-signer", *new, "--lineage", tmp_path / "lineage"]
    else:
        other = upstream.sign_apk(shutil.copy(base, tmp_path / "other.apk"), *options,
                                  signer="stranger")
        assert_refused(pack(first.patch, base=other), "a signer other than the app's")
    packed = pack(first.patch, base=upstream.sign_apk(base, *options))
    assert packed.returncode == 0, packed.stderr


@pytest.mark.parametrize("manifest, words", [
    (create_app_with_id("release-2"),
     "for TINKER_ID 'release-1', and the base APK has 'release-2'"),
    ("", "has no TINKER_ID")])
def test_another_tinker_id_is_refused(pack, upstream, first, manifest, words, tmp_path):
    base = upstream.sign_apk(OLD.copy_with(in_application=manifest).write(tmp_path / "base.apk"))
    assert_forcible(pack, first.patch, words, base=base)


@pytest.mark.parametrize("entry", ["classes2.dex", "classes3.dex", "lib/x86_64/libsample.so"])
def test_another_base_is_refused(pack, first, entry, tmp_path):
    base = OLD.copy_with(entries={**OLD.entries, entry: "other"}).write(tmp_path / "base.apk")
    assert_refused(pack(first.patch, "--force", base=base), "built against another APK")


def make_flip_edit(name, at):
    def change(entries):
        entries[name] = bytearray(entries[name])
        entries[name][at] ^= 1
    return change


@pytest.mark.parametrize("change, words", [
    (make_replace_edit("package", "is_protected_app", "use_custom_file_patch=1\nx"),
     "custom differ"),
    (make_flip_edit("lib/x86_64/libsample.so", 0), "custom differ"),
    (lambda entries: entries.update({"assets/arkHot_meta.txt": "a,b,c\n"}), "Ark"),
    (lambda entries: entries.pop("assets/package_meta.txt"), "not a Tinker patch"),
    (lambda entries: entries.pop("classes4.dex"), "classes4.dex, which the patch does not hold"),
    (lambda entries: entries.pop("assets/added.txt"), "which the patch does not hold"),
    (make_flip_edit("classes4.dex", -1), "classes4.dex: its MD5"),
    (make_flip_edit("resources.arsc", -1), "resources.arsc: its MD5"),
    (make_flip_edit("classes2.dex", 6), "classes2.dex: the dex diff's header"),
    (make_flip_edit("classes2.dex", 7), "version 258"),
    (make_replace_edit("dex", "loose.dex,", "../../loose.dex,"), "not a plain file name"),
    (make_replace_edit("dex", "loose.dex,", "..,"), "not a plain path"),
    (make_replace_edit("dex", "classes4.dex,", "classes2.dex,"), "classes2.dex twice"),
    (make_replace_edit("dex", "classes3.dex,", "\n"), "number 3 is missing"),
    (make_replace_edit("dex", ",raw", ",zip"), "neither raw nor jar"),
    (make_replace_edit("so", "lib/x86_64", "../../lib"), "not a plain path"),
    (make_replace_edit("res", "assets/added.txt", "../added.txt"), "not a plain path"),
    (make_replace_edit("res", "\n", "\r\n"), "CR LF"),
    (make_replace_edit("res", "res/*", "res/\\w+"), "cannot follow the pattern"),
    (make_replace_edit("res", "store:", "store:9"), "cut short"),
])
def test_refusals_that_force_does_not_override(pack, first, change, words, tmp_path):
    assert_refused(pack(edit_patch(first.patch, tmp_path / "patch.apk", change), "--force"), words)
    assert not (tmp_path / "bundle").exists()


def test_allow_takes_the_name_of_the_refusal(pack, first, tmp_path):
    patch = edit_patch(first.patch, tmp_path / "patch.apk", unsign)
    assert_refused(pack(patch, "--allow", "tinker-id"), "[tinker-signature]")
    assert pack(patch, "--allow", "tinker-signature").returncode == 0


def test_previous_compares_tinker_patches(pack, first, tmp_path):
    assert pack(first.patch).returncode == 0
    previous = (tmp_path / "bundle").rename(tmp_path / "previous")
    same = pack(first.patch, "--previous", previous)
    assert_refused(same, "--number 1 is not higher")
    assert "because of 1 refusal;" in same.stderr
