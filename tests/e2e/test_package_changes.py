"""The daemon detects changes to packages, users and storage by itself."""
import os
import shutil
import signal

import pytest
from checks import corrupt_byte, get_state_after_push

from support.device import MODES, Device, make_directory, wait_until
from support.sample import OLD

NEXT = OLD.copy_with(version_code=OLD.version_code + 1, answer=50)


@pytest.fixture(scope="module")
def fix_for_next(publisher):
    return publisher.pack(NEXT, NEXT.copy_with(answer=51), 5)


def test_a_held_patch_is_staged_when_its_app_is_installed(device, fix):
    assert "not installed" in device.push(fix(1), "--hold").stdout
    assert device.get_state(1) == "stored"
    app = device.install(OLD)
    device.wait_for_state(1, get_state_after_push(device))
    assert device.run_app(app) == 1


def test_updates_and_downgrades_switch_patches(device, app, fix, fix_for_next):
    device.push(fix(1))
    device.push(fix_for_next, "--hold")
    assert device.run_app(app) == 1

    app = device.install(NEXT)
    assert device.run_app(app) == 5
    assert device.get_state(1) == "stored" and len(device.list_patch_dirs(app)) == 1

    app = device.install(OLD)
    assert device.run_app(app) == 1


def test_an_update_withdraws_the_patch_from_the_apps_directory(direct, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.install(NEXT)
    wait_until(lambda: not direct.list_patch_dirs(app))


def test_an_ota_that_keeps_path_version_and_time_is_detected(device, fix, publisher):
    app = device.install(OLD, directory="system/priv-app/Sample")
    rebuilt = OLD.copy_with(answer=60)
    device.push(fix(1))
    device.push(publisher.pack(rebuilt, rebuilt.copy_with(answer=61), 2), "--hold")
    assert device.run_app(app) == 1

    device.stop()
    before = app.apks[0].stat()
    rebuilt.write(app.apks[0])
    os.utime(app.apks[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert device.run_app(app) == 0
    device.start()
    assert device.run_app(app) == 2


def test_an_update_of_a_preinstalled_app_takes_over_and_can_be_removed(device, fix, fix_for_next):
    device.install(OLD.copy_with(package="com.example.neighbour"), directory="system/app/Aardvark")
    preinstalled = device.install(OLD, directory="system/app/Sample")
    device.push(fix(1))
    device.push(fix_for_next, "--hold")
    update = device.install(NEXT)
    assert device.run_app(update) == 5

    device.installed[OLD.package] = preinstalled
    device.write_packages()
    shutil.rmtree(update.apks[0].parents[1])
    assert device.run_app(preinstalled) == 1


def test_the_listed_version_wins_while_two_are_on_disk(device, app, fix):
    NEXT.write(make_directory(device.root / f"data/app/~~z/{app.package}-z", 0o755) / "base.apk")
    make_directory(device.root / "data/app/vmdl1.tmp", 0o700)
    device.push(fix(1))
    assert device.run_app(app) == 1


def test_uninstall_and_reinstall_with_a_reused_uid(device, app, fix):
    device.push(fix(1))
    device.run_app(app)
    device.uninstall(app)
    wait_until(lambda: "not installed" in device.get_row(1)["reason"])

    successor = device.install(OLD.copy_with(package="com.example.heir"), app_id=app.app_id)
    assert device.run_app(successor) == 0 and device.get_status(uid=successor.get_uid()) == []
    again = device.install(OLD)
    device.wait_for_state(1, get_state_after_push(device))
    assert device.run_app(again) == 1


def test_clear_storage_restages_the_patch(device, app, fix):
    device.push(fix(1))
    device.run_app(app)
    assert device.get_state(1) == "confirmed"
    device.wait_until_idle()
    shutil.rmtree(device.get_data_dir(app) / "tinker")
    if device.mode == "direct":
        wait_until(lambda: device.list_patch_dirs(app))
        device.wait_for_state(1, "staged")
    assert device.run_app(app) == 1


def test_every_user_gets_the_patch_even_one_added_later(device, app, fix):
    device.add_user(10)
    device.push(fix(1))
    device.add_user(11)
    device.wait_for_state(1, get_state_after_push(device), user=11)
    for user in (0, 10, 11):
        process = device.launch(app, user)
        assert process.number == 1 and process.files[0].stat().st_uid == app.get_uid(user)
    assert [row["user"] for row in device.get_status()] == [0, 10, 11]
    assert [row["user"] for row in device.get_status(uid=app.get_uid(10))] == [10]

    device.wait_until_idle()
    for storage in ("user", "user_de"):
        shutil.rmtree(device.root / "data" / storage / "10")
    wait_until(lambda: [row["user"] for row in device.get_status()] == [0, 11])


def test_staging_waits_for_locked_storage(direct, fix, revoke):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.stop()
    data_directory = direct.get_data_dir(app)
    data_directory.rename(data_directory.with_name("qL3cX9ciphertext"))
    direct.start()
    direct.push(fix(2))
    direct.push(revoke(1))
    assert direct.get_state(2) == "stored" and "locked" in direct.get_row(2)["reason"]
    assert not data_directory.exists()

    data_directory.with_name("qL3cX9ciphertext").rename(data_directory)
    direct.wait_for_state(2, "staged")
    assert len(direct.list_patch_dirs(app)) == 1


def test_an_unlock_that_raises_no_event_is_detected(direct, fix):
    app = direct.install(OLD)
    # Simulates an fscrypt unlock: the path starts to resolve without any inotify event.
    user = direct.root / "data/user/0"
    user.rename(direct.root / "unlocked")
    restricted_directory = make_directory(direct.root / "gate", 0o755)
    user.symlink_to(restricted_directory / "open")
    direct.push(fix(1))
    assert "locked" in direct.get_row(1)["reason"]
    (restricted_directory / "open").symlink_to(direct.root / "unlocked")
    wait_until(lambda: direct.list_patch_dirs(app))


def test_a_direct_boot_app_is_patched_before_unlock(device, publisher):
    aware = OLD.copy_with(direct_boot_aware=True)
    app = device.install(aware)
    device.push(publisher.pack(aware, aware.copy_with(answer=1), 1))
    assert device.run_app(app) == 1
    assert len(device.list_patch_dirs(app, storage="user_de")) == 1
    assert not device.list_patch_dirs(app)
    shutil.rmtree(device.get_data_dir(app))
    device.stop()
    assert device.run_app(app) == 1


@pytest.mark.parametrize("directories, storage", [
    ([None], "user"), (["system/app/Sample"], "user_de"), (["system/app/Sample", None], "user_de")])
def test_only_a_system_app_defaults_to_device_protected(device, publisher, directories, storage):
    device.install(OLD.copy_with(package="com.example.neighbour"), directory="system/app/Aardvark")
    requesting_app = OLD.copy_with(
        application_attributes='android:defaultToDeviceProtectedStorage="true"')
    for directory in directories:
        app = device.install(requesting_app, directory=directory)
    device.push(publisher.pack(requesting_app, requesting_app.copy_with(answer=1), 1))
    assert device.run_app(app) == 1 and len(device.list_patch_dirs(app, storage=storage)) == 1


def test_packages_that_share_a_uid_keep_their_own_patches(device, app, fix):
    sibling = device.install(OLD.copy_with(package="com.example.sibling"), app_id=app.app_id)
    device.push(fix(1), uid=app.get_uid())
    assert (device.run_app(app), device.run_app(sibling)) == (1, 0)


def test_adopted_storage(device, fix):
    device.push(fix(1), "--hold")
    app = device.install(OLD, volume="mnt/expand/57f8f4bc-abf4-655f-bf67-946fc0f9f25b")
    device.wait_for_state(1, get_state_after_push(device))
    assert "mnt/expand" in str(device.launch(app).directory)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("sdk", [26, 29])
def test_package_lists_and_directories_of_older_android_releases(mode, sdk, publisher, fix,
                                                                 fix_for_next):
    with Device(mode, sdk) as device:
        device.trust(publisher)
        app = device.install(OLD)
        device.start()
        device.push(fix(1))
        device.push(fix_for_next, "--hold")
        assert device.run_app(app) == 1
        assert device.run_app(device.install(NEXT)) == 5


def test_an_empty_package_list_uninstalls_nothing(device, app, fix):
    device.push(fix(1))
    device.run_app(app)
    device.replace_file(device.root / "data/system/packages.list", "")
    assert device.run_app(app) == 1 and device.get_state(1) == "confirmed"


def test_an_invalid_apk_is_reported(device, app, fix):
    app.apks[0].write_bytes(b"not a zip")
    result = device.push(fix(1), check=False)
    assert result.returncode == 1 and "base.apk" in result.stderr


def test_corruption_is_repaired_after_a_boot(device, app, fix):
    device.push(fix(1))
    process = device.launch(app)
    process.call("close")
    good = process.files[0].read_bytes()
    device.stop(signal.SIGKILL)
    corrupt_byte(process.files[0])
    device.start()
    assert device.run_app(app) == 1
    assert process.files[0].read_bytes() == good


def test_a_lost_file_is_staged_again(device, app, fix):
    device.push(fix(1))
    process = device.launch(app)
    process.call("close")
    process.files[0].unlink()
    wait_until(lambda: device.run_app(app) == 1)


def test_the_daemon_reads_the_sdk_and_abis_from_the_device(publisher):
    with Device() as device:
        (device.root / "system/build.prop").write_text(
            "# comment\nro.build.version.sdk=31\nro.system.product.cpu.abilist=x86,x86_64\n")
        device.get_command = lambda: [device.install_program("patchd"), "--sysroot", device.root]
        device.start()
        assert "SDK 31, first ABI x86\n" in device.run_ctl("doctor", check=False).stdout
