"""The classes, Java resources and libraries that a patched process loads."""
import contextlib
import hashlib
import struct
import zlib

import pytest

from art.app_runtime import add_entries, build_nested_libraries
from art.test_lifecycle import NEW, OLD
from support import sample
from support.device import get_program_path, run

SERVICES = "META-INF/services/com.example.sample.Service"


def build_extra_class(name, answer):
    return sample.assemble_dex(sample.ANSWER.replace("Answer;", f"{name};"), answer=answer)


def start_patched(runtime, device, publisher, old, new, properties=(), **options):
    app = device.install(old)
    device.push(publisher.pack(old, new, 1))
    return app, runtime.start(device, app, properties, **options)


def test_deleted_classes_are_absent_and_added_classes_load(runtime, direct, publisher,
                                                           either_loader):
    old = add_entries(runtime.old, {"classes4.dex": build_extra_class("Dropped", 1)})
    new = add_entries(runtime.new, {"classes4.dex": build_extra_class("Added", 2)})
    _, process = start_patched(runtime, direct, publisher, old, new, either_loader)
    assert process.answers == NEW, process.log
    assert process.ask("get", "Added") == "2"
    assert "ClassNotFoundException" in process.ask("get", "Dropped")


def test_java_resources_match_the_fixed_apk(runtime, direct, publisher, either_loader):
    old = add_entries(runtime.old, {"kept.txt": "kept", "dropped.txt": "dropped"})
    new = add_entries(old, {SERVICES: "com.example.sample.Better", "dropped.txt": None})
    _, process = start_patched(runtime, direct, publisher, old, new, either_loader)
    assert process.ask("resources", SERVICES) == "[com.example.sample.Better]"
    assert process.ask("resources", "kept.txt") == "[kept]"
    assert process.ask("resources", "dropped.txt") == "[]"
    assert process.ask("resources", "assets/notice.txt") == "[An asset of the sample app.]"


def test_assets_are_staged_once_and_the_class_loader_finds_them(runtime, direct, publisher,
                                                                either_loader):
    new = add_entries(runtime.new, {SERVICES: "com.example.sample.Better", "assets/added": "added"})
    app, process = start_patched(runtime, direct, publisher, runtime.old, new, either_loader)
    assert process.answers == NEW, process.log
    assert process.ask("resources", "assets/added") == "[added]"
    assert process.ask("resources", "assets/notice.txt") == "[An asset of the sample app.]"
    code = sample.read_entries(direct.list_patch_dirs(app)[0] / "dex/base.apk")
    assert SERVICES in code and not any(name.startswith("assets/") for name in code)


@pytest.mark.parametrize("outer, inner", [(2, 1), (1, 2), (2, 2)])
@pytest.mark.parametrize("call", ["loadLibrary", "load"])
def test_dependent_libraries(runtime, direct, publisher, either_loader, outer, inner, call):
    new = add_entries(runtime.old, build_nested_libraries(outer, inner))
    app, process = start_patched(runtime, direct, publisher, runtime.old, new, either_loader)
    if not either_loader["org.patchd.prepend"]:
        # On a device, a fresh loader gets a linker namespace with its own search path.
        process = runtime.start(direct, app, linker_path=process.ask("searchPath").split(":"))
    assert process.ask(call) == f"{outer}{inner}"


def test_a_data_file_with_a_library_name_is_not_preloaded(runtime, direct, publisher,
                                                          either_loader):
    new = add_entries(runtime.old,
                      {**build_nested_libraries(2, 2), "lib/x86_64/libdata.so": b"model"})
    app, process = start_patched(runtime, direct, publisher, runtime.old, new, either_loader)
    if not either_loader["org.patchd.prepend"]:
        process = runtime.start(direct, app, linker_path=process.ask("searchPath").split(":"))
    assert process.ask("load") == "22"


def test_only_the_process_abi_is_used(runtime, publisher, direct):
    direct.abis = "x86,x86_64"
    direct.restart()
    old = runtime.old.copy_with(abis=("x86", "x86_64"))
    app, process = start_patched(runtime, direct, publisher, old,
                                 old.copy_with(answer=42, native_answer=42))
    assert len(list(direct.list_patch_dirs(app)[0].glob("lib/*/libsample.so"))) == 2
    assert process.answers == NEW


def assert_unloadable(device, process, reason):
    assert process.answers == OLD, process.log
    assert reason in device.get_row(1)["reason"]


def test_a_dex_that_art_rejects_also_disables_the_library(runtime, device, publisher,
                                                          either_loader):
    app, process = start_patched(runtime, device, publisher, runtime.old, runtime.new)
    process.ask("confirm")
    process.kill()
    staged, = device.list_patch_dirs(app)[0].glob("dex/*")
    staged.write_bytes(staged.read_bytes()[:-1] + b"\xff")
    assert_unloadable(device, runtime.start(device, app, either_loader), "ART refused")


def test_a_library_that_the_linker_rejects_also_disables_the_dex(runtime, direct, publisher):
    new = add_entries(runtime.new, build_nested_libraries(2, 2, calls="absent"))
    app = direct.install(runtime.old)
    direct.push(publisher.pack(runtime.old, new, 1, "--force"))
    process = runtime.start(direct, app, {"org.patchd.prepend": "true"})
    assert_unloadable(direct, process, "undefined symbol: absent")
    assert process.ask("loadLibrary") == "11"


@contextlib.contextmanager
def mount_noexec(directory):
    run("mount", "--bind", "-o", "noexec", directory, directory)
    try:
        yield
    finally:
        run("umount", "--lazy", directory)


def test_an_app_that_may_not_execute_its_data_runs_unpatched(runtime, direct, publisher):
    app = direct.install(runtime.old)
    direct.push(publisher.pack(runtime.old, runtime.new, 1))
    with mount_noexec(direct.get_data_dir(app)):
        assert_unloadable(direct, runtime.start(direct, app), "may not execute libsample.so")


@pytest.fixture(scope="session")
def splits(runtime, publisher, tmp_path_factory):
    """The directory of installed splits, and a patch for the base, feature and ABI splits."""
    old = runtime.old.write_splits(tmp_path_factory.mktemp("old"))
    new = runtime.new.copy_with(feature_answer=42).write_splits(tmp_path_factory.mktemp("new"))
    return old, publisher.pack(old, new, 1)


def test_split_apks(runtime, device, splits, either_loader):
    app = device.install(splits[0], runtime.old.package, 1)
    device.push(splits[1])
    process = runtime.start(device, app, either_loader)
    assert process.answers == NEW, process.log
    assert process.ask("get", "Feature") == "42"


def test_a_split_that_is_not_installed_is_not_staged(runtime, device, splits, tmp_path):
    for apk in splits[0].iterdir():
        if apk.name != "split_feature.apk":
            (tmp_path / apk.name).write_bytes(apk.read_bytes())
    app = device.install(tmp_path, runtime.old.package, 1)
    device.push(splits[1])
    process = runtime.start(device, app)
    assert process.answers == NEW, process.log
    assert "ClassNotFoundException" in process.ask("get", "Feature")
    assert not list(device.list_patch_dirs(app)[0].rglob("*feature*"))


def test_a_change_to_an_isolated_split_is_unloadable(runtime, direct, splits):
    app = direct.install(splits[0], runtime.old.package, 1)
    direct.push(splits[1])
    process = runtime.start(direct, app, {"app.isolated_splits": "true"})
    assert_unloadable(direct, process, "isolatedSplits")


def run_pack(publisher, old, new, directory):
    return run(get_program_path("patchctl"), "pack", "--key", publisher.key, "--number", 1,
               "--base", old.write(directory / "old.apk"), "--fixed",
               new.write(directory / "new.apk"), "-o", directory / "fix", check=False)


def test_pack_refuses_a_change_to_the_loader(runtime, publisher, tmp_path):
    dex = runtime.old.entries["classes3.dex"]
    body = dex[32:].replace(b"starting without patchd", b"starting without patchD")
    signed = hashlib.sha1(body).digest() + body
    changed = dex[:8] + struct.pack("<I", zlib.adler32(signed)) + signed
    library = "lib/x86_64/libpatchd_jni.so"
    for entries, named in [({"classes3.dex": changed}, "org.patchd.Session"),
                           ({library: runtime.old.entries[library] + b"\0"}, "libpatchd_jni.so")]:
        result = run_pack(publisher, runtime.old, add_entries(runtime.new, entries), tmp_path)
        assert result.returncode == 1 and named in result.stderr


def test_pack_and_status_report_a_base_without_a_loader(runtime, direct, publisher, tmp_path):
    assert "loader" not in run_pack(publisher, runtime.old, runtime.new, tmp_path).stderr
    assert "loader" in run_pack(publisher, sample.OLD, sample.NEW, tmp_path).stderr
    direct.install(sample.OLD)
    direct.push(tmp_path / "fix")
    assert "loader" in direct.get_row(1)["reason"]
