"""`patchctl pack --dex`, `--lib` and `--res`."""
import struct
import zlib

import pytest
from packing import format_class, format_method, generate_mutations, run_ctl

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

ABSTRACT = ".class public abstract interface Lapp/Task;\n.super Ljava/lang/Object;\n" \
           ".method public abstract work()V\n.end method"
APP = [
    ABSTRACT,
    format_class("app/Parent", ".implements Lapp/Task;", ".field public count:I",
                 format_method("help(I)V"),
                 format_method("constructor <init>()V")),
    format_class("app/Child", parent="app/Parent"),
    format_class("app/Screen",
                 format_method("open()V", "invoke-virtual {p0}, Lapp/Screen;->finish()V",
                               "invoke-static {}, Lcom/vendor/Rom;->old()V"),
                 parent="android/app/Activity"),
    format_class("app/Fixed", format_method("static run()V")),
    format_class("app/Caller", format_method("call()V", "invoke-static {}, Lapp/Fixed;->run()V")),
]


@pytest.fixture
def base(packer):
    return packer.write_file(OLD.copy_with(entries={"classes3.dex": assemble_dex(*APP)}))


def format_replacement_class(*instructions):
    return format_class("app/Fixed", format_method("static run()V", *instructions))


def link_resources(packer, app):
    """Returns the path of the resource archive that aapt2 links for `app`."""
    entries = {name: contents for name, contents in read_entries(packer.write_file(app)).items()
               if name.startswith(("res", "AndroidManifest"))}
    return write_entries(packer.directory / "resources.ap_", entries)


def test_loose_files_are_staged_as_they_are(packer, direct):
    first, second = assemble_dex(ANSWER, answer=42), assemble_dex(MAIN)
    so = packer.write_file(compile_library(42), "libsample.so")
    directory = packer.stage(direct, OLD, "--dex", first, "--dex", second, "--lib", f"x86_64={so}",
                             "--res", link_resources(packer, NEW))
    assert (directory / "dex/fix.dex").read_bytes() == first
    assert (directory / "dex/fix2.dex").read_bytes() == second
    assert (directory / "lib/x86_64/libsample.so").read_bytes() == compile_library(42)
    resources = read_entries(directory / "res/resources.apk")
    assert resources["resources.arsc"] == read_entries(packer.write_file(NEW))["resources.arsc"]
    assert "assets/notice.txt" in resources


def test_inherited_and_platform_members_resolve(packer, base):
    fix = format_replacement_class(
        "invoke-virtual {v0, v1}, Lapp/Child;->help(I)V",
        "invoke-virtual {v0}, Lapp/Child;->work()V",
        "invoke-virtual {v0}, Lapp/Child;->hashCode()I",
        "iget v1, v0, Lapp/Child;->count:I",
        "invoke-virtual {v0}, Lapp/Screen;->finish()V",
        "invoke-virtual {v0}, [Lapp/Child;->clone()Ljava/lang/Object;",
        "invoke-static {}, Landroid/os/SystemClock;->uptimeMillis()J",
        "invoke-static {}, Lcom/vendor/Rom;->newer()V",
        "new-instance v0, Lapp/Helper;",
        ".annotation build Lorg/jetbrains/annotations/NotNull;\n.end annotation")
    assert (packer.assert_packs(base, "--dex", assemble_dex(fix, format_class("app/Helper")))
            == ["dex/fix.dex"])
    assert " uses " not in packer.output


def test_each_reference_that_does_not_resolve_is_named(packer, base):
    fix = assemble_dex(format_replacement_class(
        "invoke-static {}, Lapp/Unminified;->go()V",
        "const-class v0, [Landroid/support/v4/Bundled;",
        "invoke-virtual {v0}, Lapp/Child;->help()V",
        "invoke-direct {v0}, Lapp/Child;-><init>()V",
        "iget-wide v1, v0, Lapp/Child;->count:J",
        "invoke-virtual {v0}, Lapp/Screen;->recreate()V"),
                       format_class("app/New", parent="app/Gone"))
    assert sorted(line.split(": ")[1] for line in packer.get_refusals(base, "--dex", fix)) == [
        "app.Fixed uses android.support.v4.Bundled, a class that the base lacks",
        "app.Fixed uses app.Child.<init>()V, which the base lacks",
        "app.Fixed uses app.Child.count:J, which the base lacks",
        "app.Fixed uses app.Child.help()V, which the base lacks",
        "app.Fixed uses app.Unminified, a class that the base lacks",
        "app.New uses app.Gone, a class that the base lacks"]
    assert "-applymapping" in packer.assert_refuses(base, "--dex", fix)
    packer.assert_packs(base, "--dex", fix, "--force")
    assert ("app.Screen.recreate()V, which the base lacks, unless the class inherits"
            in packer.output)


def test_references_from_the_base_must_still_resolve(packer, base):
    renamed = format_class("app/Fixed", format_method("static runAgain()V"))
    assert packer.get_refusals(base, "--dex", assemble_dex(renamed)) == [
        "the base: app.Caller uses app.Fixed.run()V, which the patched class no longer has"]
    assert packer.assert_packs(base, "--dex", assemble_dex(renamed, format_class("app/Caller")))


def test_a_dex_that_replaces_nothing_gets_a_warning(packer):
    packer.assert_packs(OLD, "--dex", assemble_dex(format_class("com/example/sample/Extra")))
    assert "replaces no class of the base" in packer.output


def test_wrong_loose_files_are_named(packer):
    fix = assemble_dex(ANSWER, answer=42)
    assert "not a dex file: unzip it" in packer.assert_refuses(OLD, "--dex", NEW)
    assert "not a dex file" in packer.assert_refuses(OLD, "--dex", b"")
    assert "checksum" in packer.assert_refuses(OLD, "--dex", fix.replace(b"Answer", b"Anzwer"))
    assert "both define com.example" in packer.assert_refuses(OLD, "--dex", fix, "--dex", fix)
    assert "what `aapt2 link` writes" in packer.assert_refuses(OLD, "--res", fix)
    so = packer.write_file(compile_library(42, "x86"), "libsample.so")
    assert "is built for x86 " in packer.assert_refuses(OLD, "--lib", f"x86_64={so}")
    assert "twice" in packer.assert_refuses(OLD, "--lib", f"x86={so}", "--lib", f"x86={so}")
    assert "give an ABI and a file" in packer.assert_refuses(OLD, "--lib", f"../x86={so}")
    same = packer.write_file(compile_library(41), "libsample.so")
    assert "nothing to patch" in packer.assert_refuses(OLD, "--lib", f"x86_64={same}")


def test_new_code_needs_its_library_for_every_abi(packer):
    base = OLD.copy_with(abis=("x86_64", "x86")).write_splits(packer.directory / "splits")
    lib = ["--lib", f"x86={packer.write_file(compile_library(42, 'x86'), 'libsample.so')}"]
    assert packer.assert_packs(base, *lib) == ["lib/x86/libsample.so"]
    assert "warning: libsample.so is not patched for x86_64" in packer.output
    assert '"split": "config.x86"' in run_ctl("inspect", packer.bundle, "--json").stdout
    (refusal,) = packer.get_refusals(base, *lib, "--dex", assemble_dex(ANSWER, answer=42))
    assert refusal.startswith("libsample.so is not patched for x86_64")


def test_res_is_checked_like_a_fixed_apk(packer):
    moved = link_resources(packer, OLD.copy_with(resources={"layout/a.xml": "<View/>"}))
    assert "string/greeting moved" in packer.assert_refuses(OLD, "--res", moved)
    assert packer.assert_packs(OLD, "--res", NEW) == ["res/resources.apk"]
    assert "classes2.dex differs in --res, and is left out" in packer.output


def test_mutated_dex_files_are_packed_or_refused(packer):
    original = assemble_dex(*APP, format_class("org/patchd/Loader",
                                               format_method("load()V", 'const-string v0, "a"')))
    base = packer.write_file(OLD.copy_with(entries={"classes3.dex": original}))
    statuses = set()
    for mutated in generate_mutations(original, 80, range(32, len(original))):
        fix = mutated[:8] + struct.pack("<I", zlib.adler32(mutated[12:])) + mutated[12:]
        statuses.add(run_ctl(*packer.get_arguments(base, "--dex", fix, "--force"),
                             check=False).returncode)
    assert statuses == {0, 1}


def test_mutated_libraries_are_packed_or_refused(packer, base):
    statuses = set()
    for mutated in generate_mutations(compile_library(42), 30, range(64)):
        so = packer.write_file(mutated, "libsample.so")
        statuses.add(run_ctl(*packer.get_arguments(base, "--lib", f"x86_64={so}"),
                             check=False).returncode)
    assert statuses == {0, 1}
