"""The current programs on the store, staged directories, keys and bundles of release 0.1.0."""

import pytest

from support.device import MODES, Device, get_program_path, run
from support.sample import NEW
from upgrade.scenario import (
    DISABLED,
    MAIN,
    RETIRED,
    SECOND_USER,
    SPLIT,
    get_log_entries,
    get_status_rows,
    hash_files,
    hash_staged_files,
)

LOADED_PATCHES = {(MAIN, 0): 1, (MAIN, SECOND_USER): 2, (DISABLED, 0): 0, (RETIRED, 0): 0,
                  (SPLIT, 0): 1}


def run_apps(device):
    return {(package, user): device.run_app(device.installed[package], user)
            for package, user in LOADED_PATCHES}


def hash_loaded_files(device, app):
    process = device.launch(app)
    assert process.number, process.note
    return hash_files(process.directory, "**/*")


def trust_keys(device, *paths):
    device.replace_file(device.trusted_keys,
                        "".join(f"{path.read_text().splitlines()[1]} *\n" for path in paths))


def test_status_log_and_staged_files_are_unchanged(upgraded, expected):
    before = expected[upgraded.mode]
    upgraded.start().wait_until_idle()
    assert get_status_rows(upgraded) == before["status"]
    assert get_log_entries(upgraded)[:len(before["log"])] == before["log"]
    assert run_apps(upgraded) == LOADED_PATCHES
    assert hash_staged_files(upgraded) == before["staged"]
    assert not (upgraded.store / "damaged.db").exists()


def test_staged_patches_load_without_the_daemon(upgraded):
    assert run_apps(upgraded) == LOADED_PATCHES


def test_the_rollout_secret_is_kept(upgraded):
    secret = (upgraded.store / "device_secret").read_bytes()
    upgraded.start().restart()
    assert (upgraded.store / "device_secret").read_bytes() == secret


def test_stored_payloads_rebuild(upgraded, files, expected):
    upgraded.start().run_ctl("enable", DISABLED)
    assert (hash_loaded_files(upgraded, upgraded.installed[DISABLED])
            == expected["patch_files"]["disabled-1.patchd"])
    updated = upgraded.install(files / "updated.apk", MAIN, 2, directory=f"data/app/{MAIN}-2")
    upgraded.wait_for_state(5, "staged" if upgraded.mode == "direct" else "ready", package=MAIN)
    assert hash_loaded_files(upgraded, updated) == expected["patch_files"]["main-5.patchd"]


def test_a_block_is_cleared_and_a_rollout_resumes(upgraded, files):
    app = upgraded.start().installed[MAIN]
    upgraded.run_ctl("unblock", MAIN)
    assert upgraded.run_app(app) == 2
    rollout = ["rollout", "--key", files / "current.key", "--package", MAIN, "--number", 4,
               "--percent", 100, "--sequence"]
    upgraded.run_ctl(*rollout, 4, check=False)
    assert upgraded.run_app(app) == 2
    upgraded.run_ctl(*rollout, 6)
    assert upgraded.run_app(app) == 4


@pytest.mark.parametrize("is_database_lost", [False, True])
def test_signed_commands_stay_in_effect(upgraded, files, is_database_lost):
    if is_database_lost:
        for path in upgraded.store.glob("patchd.db*"):
            path.unlink()
    upgraded.start().push(files / "main-1.patchd")
    for name in ("main-3.patchd", "main-4.patchd", "retired-1.patchd"):
        upgraded.push(files / name, check=False)
    assert upgraded.run_app(upgraded.installed[MAIN]) == 1
    assert upgraded.run_app(upgraded.installed[RETIRED]) == 0
    assert [upgraded.get_state(number, package=MAIN) for number in (3, 4)] == ["revoked", "stored"]


def test_a_used_number_stays_used_and_a_new_patch_follows(upgraded, files, tmp_path):
    def pack(number):
        bundle = tmp_path / f"{number}.patchd"
        run(get_program_path("patchctl"), "pack", "--key", files / "current.key", "--number",
            number, "--base", files / "main.apk", "--fixed",
            NEW.copy_with(answer=7).write(tmp_path / "new.apk"), "-o", bundle)
        return bundle

    assert upgraded.start().push(pack(1), check=False).returncode == 1
    upgraded.push(pack(6))
    assert upgraded.run_app(upgraded.installed[MAIN]) == 6


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source, package, bundle", [("main.apk", MAIN, "main-1.patchd"),
                                                     ("split", SPLIT, "split-1.patchd")])
def test_a_released_bundle_stages_the_same_files(mode, source, package, bundle, files, expected):
    with Device(mode) as device:
        trust_keys(device, files / "current.pub")
        app = device.install(files / source, package, 1)
        device.start().push(files / bundle)
        assert hash_loaded_files(device, app) == expected["patch_files"][bundle]


def test_released_signed_commands_apply_on_a_new_device(files):
    with Device() as device:
        trust_keys(device, files / "current.pub", files / "retired.pub")
        main = device.install(files / "main.apk", MAIN, 1)
        retired = device.install(files / "retired.apk", RETIRED, 1)
        device.start()
        for name in ("main-1.patchd", "main-3.patchd", "retired-1.patchd"):
            device.push(files / name)
        assert (device.run_app(main), device.run_app(retired)) == (3, 1)
        for name in ("revoke-3.order", "retire.order"):
            device.push(files / name)
        assert (device.run_app(main), device.run_app(retired)) == (1, 0)


@pytest.mark.parametrize("name", ["current", "protected"])
def test_a_released_key_signs(name, files, tmp_path):
    run(get_program_path("patchctl"), "retire", "--key", files / f"{name}.key", "-o",
        tmp_path / "command", "--password-file", files / "password")
    run(get_program_path("patchctl"), "inspect", tmp_path / "command", "--public-key",
        files / f"{name}.pub")
