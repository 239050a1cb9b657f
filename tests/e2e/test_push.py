"""Staging a pushed bundle, and each reason for refusing a push."""
import os
import shutil
import zipfile

import pytest
from checks import assert_refused, get_state_after_push, snapshot_tree

from support import wire
from support.device import Device, Publisher, run, wait_until
from support.sample import NEW, OLD, read_entries


def test_a_fix_is_staged_complete_and_read_only(device, app, publisher, tmp_path):
    device.push(publisher.pack(OLD, NEW, 1))
    assert device.get_state(1) == get_state_after_push(device)
    process = device.launch(app)

    assert device.list_patch_dirs(app) == [process.directory]
    fixed = read_entries(NEW.write(tmp_path / "new.apk"))
    staged = {str(path.relative_to(process.directory)): path for path in process.files}
    assert list(staged) == ["dex/classes2.dex", "res/resources.apk", "lib/x86_64/libsample.so"]
    assert staged["dex/classes2.dex"].read_bytes() == fixed["classes2.dex"]
    assert staged["lib/x86_64/libsample.so"].read_bytes() == fixed["lib/x86_64/libsample.so"]
    with zipfile.ZipFile(staged["res/resources.apk"]) as resources:
        assert resources.read("resources.arsc") == fixed["resources.arsc"]
    for path in process.directory.parent.rglob("*"):
        assert (path.stat().st_uid, path.stat().st_gid) == (app.get_uid(), app.get_uid())
    for path in process.files:
        assert run("test", "-w", path, uid=app.get_uid(), check=False).returncode == 1


def test_direct_mode_needs_no_call_from_the_app(direct, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    [directory] = direct.list_patch_dirs(app)
    assert (directory / "dex/classes2.dex").is_file()
    wait_until(lambda: not any((direct.store / "cache").iterdir()), "an empty cache")


@pytest.mark.parametrize("users", [[0], [0, 10]])
def test_files_pass_through_the_cache_only_for_several_users(direct, fix, users, tmp_path):
    app = direct.install(OLD)
    for user in users[1:]:
        direct.add_user(user)
    direct.stop()
    direct.start(prefix=["strace", "-D", "-f", "-y", "-e", "trace=write", "-o", tmp_path / "trace"],
                 env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
    direct.push(fix(1))
    assert [direct.run_app(app, user) for user in users] == [1] * len(users)
    written = (tmp_path / "trace").read_text()
    assert ("/files/dex/classes2.dex>" in written) == (len(users) > 1)
    assert ("/patchd.rebuilt/dex/classes2.dex>" in written) == (len(users) == 1)


@pytest.mark.parametrize("users", [[0], [0, 10]])
@pytest.mark.parametrize("as_link", [False, True])
def test_existing_files_in_the_rebuild_directory_are_never_used(direct, fix, users, as_link):
    app = direct.install(OLD)
    for user in users[1:]:
        direct.add_user(user)
    direct.push(fix(1))
    direct.wait_until_idle()
    [staged] = direct.list_patch_dirs(app)
    planted, outside = staged.with_name("patchd.rebuilt"), direct.get_data_dir(app) / "outside"
    run("cp", "-a", staged, outside)
    run(*(["ln", "-s"] if as_link else ["cp", "-a"]), outside, planted, uid=app.get_uid())
    before = snapshot_tree(outside)

    direct.push(fix(2))
    process = direct.launch(app)
    assert process.number == 2 and snapshot_tree(process.directory) != before
    assert snapshot_tree(outside) == before and not os.path.lexists(planted)


def test_handoff_mode_never_touches_app_data(publisher, fix, tmp_path):
    with Device("handoff") as device:
        device.trust(publisher)
        app = device.install(OLD)
        device.start()
        status = open(f"/proc/{device.daemon.pid}/status").read()
        assert "CapEff:\t0000000000000000" in status and "Uid:\t1000\t1000" in status
        device.push(fix(1))
        assert snapshot_tree(device.get_data_dir(app)) == {}
        assert device.run_app(app) == 1


def test_only_the_devices_abis_are_staged(device, publisher):
    both = OLD.copy_with(abis=("x86_64", "arm64-v8a"))
    app = device.install(both)
    device.push(publisher.pack(both, both.copy_with(native_answer=7), 1))
    assert [path.parent.name for path in device.launch(app).files] == ["x86_64"]


def test_the_same_bundle_twice_succeeds_and_another_is_refused(device, app, fix, publisher):
    device.push(fix(1))
    assert "already" in device.push(fix(1)).stdout
    assert_refused(device, publisher.pack(OLD, NEW, 1), "already another bundle")


def test_an_unknown_key_is_refused(device, app, tmp_path):
    untrusted = Publisher(tmp_path)
    assert_refused(device, untrusted.pack(OLD, NEW, 1), untrusted.key_id, "not trusted")


def test_a_key_is_limited_to_its_scope(device, app, publisher, fix):
    device.trust(publisher, patterns="com.example.sam com.other.*")
    assert_refused(device, fix(1), "scope")
    device.trust(publisher, patterns="com.other.* com.example.*")
    device.push(fix(1))


def test_no_trusted_keys_means_nothing_is_accepted(device, app, fix):
    device.trusted_keys.unlink()
    assert_refused(device, fix(1), "not trusted")


@pytest.mark.parametrize("stored", [False, True])
def test_any_changed_or_missing_byte_is_refused(direct, fix, stored):
    direct.install(OLD)
    if stored:
        direct.push(fix(1))
    before = direct.get_status()
    good = fix(1).read_bytes()
    for at in range(len(good)):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1:]):
            with wire.Client(direct.socket) as client:
                assert client.push(bad).HasField("error"), at
    with wire.Client(direct.socket) as client:
        assert "after its end" in client.push(good + b"\0").error.message
    assert direct.get_status() == before


def test_a_corrupt_chunk_is_named_and_its_upload_is_dropped(device, app, large_fix, tmp_path):
    data = bytearray(large_fix.read_bytes())
    data[-1] ^= 1
    (tmp_path / "bad").write_bytes(data)
    assert_refused(device, tmp_path / "bad", "chunk 4 of 4")
    with wire.Client(device.socket) as client:
        assert client.offer(large_fix.read_bytes()).proceed.offset == wire.get_head_size(data)


def test_an_apk_is_not_accepted_as_a_bundle(device, app):
    assert_refused(device, app.apks[0], "patchctl pack")


@pytest.mark.parametrize("path", ["../patch-ab-x/f", "/f", "dex/../../f", "dex//f", "dex/a\nb"])
def test_a_signed_path_cannot_leave_the_patch_directory(direct, fix, publisher, tmp_path, path):
    direct.install(OLD)
    manifest, payload = wire.split_bundle(fix(1).read_bytes())
    manifest.patch.outputs[0].path = path
    (tmp_path / "forged").write_bytes(wire.build_bundle(manifest, payload, publisher.key))
    assert_refused(direct, tmp_path / "forged", "not a plain path")


def test_an_unknown_feature_is_refused(direct, fix, publisher, tmp_path):
    direct.install(OLD)
    manifest, payload = wire.split_bundle(fix(1).read_bytes())
    manifest.features.append("expiry")
    (tmp_path / "forged").write_bytes(wire.build_bundle(manifest, payload, publisher.key))
    assert_refused(direct, tmp_path / "forged", "'expiry'")


def test_a_signed_payload_that_does_not_rebuild_leaves_the_old_patch(device, app, fix, publisher,
                                                                     tmp_path):
    device.push(fix(1))
    manifest, payload = wire.split_bundle(fix(2).read_bytes())
    (tmp_path / "forged").write_bytes(wire.build_bundle(manifest, bytes(len(payload)),
                                                        publisher.key))
    assert device.push(tmp_path / "forged", check=False).returncode == 1
    assert device.get_state(2) == "failed"
    assert "failed" in device.get_log()
    assert not (device.get_data_dir(app) / "tinker/patchd.rebuilt").exists()
    assert device.run_app(app) == 1


def test_another_build_is_refused(device, fix):
    assert_refused(device, fix(1), "not installed", "--hold")
    device.install(OLD.copy_with(version_code=OLD.version_code + 1))
    assert_refused(device, fix(1), "the installed build is", "pack it against")
    device.install(OLD.copy_with(answer=5))
    assert_refused(device, fix(1), "the installed build is")


def test_a_resigned_build_is_the_same_build(device, fix):
    app = device.install(OLD.copy_with(entries={"META-INF/CERT.RSA": b"x",
                                                "META-INF/channel_a": b""}))
    device.push(fix(1))
    assert device.run_app(app) == 1


def test_a_split_that_pack_did_not_see_is_refused(device, fix, tmp_path):
    OLD.write_splits(tmp_path)
    (tmp_path / "one").mkdir()
    OLD.write(tmp_path / "one/base.apk")
    shutil.copy(tmp_path / "split_feature.apk", tmp_path / "one")
    device.install(tmp_path / "one", OLD.package, OLD.version_code)
    assert_refused(device, fix(1), "split feature")


def test_the_sdk_range_is_enforced(device, app, fix):
    assert_refused(device, fix(1, "--sdk", "26-33"), "SDK 33 and earlier")
    assert_refused(device, fix(1, "--sdk", "35-36"), "SDK 35 and later")
    device.push(fix(1, "--sdk", "34-34"))


def test_a_library_for_a_platform_app_needs_policy(device, publisher, fix):
    device.install(OLD, seinfo="platform:privapp:targetSdkVersion=34")
    device.push(fix(1))
    with_library = publisher.pack(OLD, NEW, 2)
    assert_refused(device, with_library, "platform_app", "--exclude")
    device.replace_file(device.trusted_keys.with_name("library_domains"), "platform_app\n")
    device.push(with_library)


@pytest.mark.parametrize("planted", ["tinker", "tinker/patch-"])
def test_a_preexisting_symlink_is_not_followed(direct, fix, planted):
    app = direct.install(OLD)
    direct.push(fix(1))
    [directory] = direct.list_patch_dirs(app)
    direct.run_ctl("disable", app.package)
    direct.wait_until_idle()
    shutil.rmtree(directory.parent)
    link = directory.parent if planted == "tinker" else directory
    outside = direct.root / "outside"
    for output_directory in (outside, link.parent):
        output_directory.mkdir(exist_ok=True)
        os.chown(output_directory, app.get_uid(), app.get_uid())
    link.symlink_to(outside)

    direct.run_ctl("enable", app.package, check=False)
    result = direct.push(fix(1), check=False)
    assert result.returncode == 1 and "link" in result.stdout + result.stderr
    assert "link" in direct.get_log()
    assert snapshot_tree(outside) == {} and link.is_symlink()

    link.unlink()
    direct.wait_for_state(1, "staged")


@pytest.fixture
def small_disk():
    mounted = []

    def mount(directory, size):
        owner = directory.stat()
        run("mount", "-t", "tmpfs", "-o",
            f"size={size},mode=0700,uid={owner.st_uid},gid={owner.st_gid}", "none", directory)
        mounted.append(directory)
    yield mount
    for directory in mounted:
        run("umount", "--lazy", directory)


def fill_disk(directory):
    run("dd", "if=/dev/zero", f"of={directory}/filler", "bs=4096", check=False)
    return directory / "filler"


def test_a_full_data_directory_keeps_the_old_patch_and_recovers(direct, fix, revoke, small_disk):
    app = direct.install(OLD)
    small_disk(direct.get_data_dir(app), "1m")
    direct.push(fix(1))
    before = snapshot_tree(direct.get_data_dir(app) / "tinker")
    filler = fill_disk(direct.get_data_dir(app))

    result = direct.push(fix(2), check=False)
    assert result.returncode == 1 and "No space left" in result.stdout + result.stderr
    assert "No space left" in direct.get_log()
    assert snapshot_tree(direct.get_data_dir(app) / "tinker") == before

    filler.unlink()
    direct.wait_for_state(2, "staged")
    fill_disk(direct.get_data_dir(app))
    direct.push(revoke(2))
    (direct.get_data_dir(app) / "filler").unlink()
    direct.stop()
    assert direct.run_app(app) != 2


def test_a_full_store_refuses_and_recovers(device, app, fix, large_fix, small_disk):
    device.stop()
    small_disk(device.store, "4m")
    device.start()
    filler = fill_disk(device.store)
    result = device.push(large_fix, check=False)
    assert result.returncode == 1 and "No space left" in result.stderr
    assert "No space left" in device.stderr.read_text()
    assert device.get_status() == []

    filler.unlink()
    device.push(fix(2))
    assert device.run_app(app) == 2
