"""Writes fixtures/release-0.1.0.tar.xz with the programs in PATCHD_BUILD.

    publisher/      keys, APKs, bundles and signed commands
    direct/         a device's data/ and system/, after its daemon was killed
    handoff/        the same in the other mode
    expected.json   what those programs reported and staged
"""
import dataclasses
import json
import shutil
import signal
import tempfile
from pathlib import Path

from support.device import CONFIRMED, MODES, Device, Publisher, get_program_path, run
from support.sample import NEW, OLD
from upgrade.scenario import (
    DISABLED,
    FIXTURES,
    MAIN,
    RETIRED,
    SECOND_USER,
    SPLIT,
    get_log_entries,
    get_status_rows,
    hash_files,
    hash_staged_files,
)


def publish(directory, scratch):
    current, retired = Publisher(scratch, "current"), Publisher(scratch, "retired")
    (directory / "password").write_text("for tests only\n")
    run(get_program_path("patchctl"), "keygen", scratch / "protected", "--password-file",
        directory / "password")
    for key in (*scratch.glob("*.key"), *scratch.glob("*.pub")):
        shutil.copy(key, directory)

    updated = OLD.copy_with(version_code=2)
    main = OLD.write(directory / "main.apk")
    disabled = OLD.copy_with(package=DISABLED).write(directory / "disabled.apk")
    retired_apk = OLD.copy_with(package=RETIRED).write(directory / "retired.apk")
    splits = OLD.copy_with(package=SPLIT).write_splits(directory / "split")
    fixed_splits = NEW.copy_with(package=SPLIT, feature_answer=42).write_splits(scratch / "split")
    files = {
        "main-1.patchd": current.pack(main, NEW, 1),
        "main-2.patchd": current.pack(main, NEW.copy_with(answer=102), 2),
        "main-3.patchd": current.pack(main, NEW.copy_with(answer=103), 3),
        "main-4.patchd": current.pack(main, NEW.copy_with(answer=104), 4),
        "main-5.patchd": current.pack(updated.write(directory / "updated.apk"),
                                      NEW.copy_with(version_code=2, answer=105), 5),
        "disabled-1.patchd": current.pack(disabled, NEW.copy_with(package=DISABLED), 1),
        "retired-1.patchd": retired.pack(retired_apk, NEW.copy_with(package=RETIRED), 1),
        "split-1.patchd": current.pack(splits, fixed_splits, 1),
        "revoke-3.order": current.sign_command("revoke", "--package", MAIN, "--number", 3),
        "halt-4.order": current.sign_command("rollout", "--package", MAIN, "--number", 4,
                                             "--percent", 0, "--sequence", 5),
        "retire.order": retired.sign_command("retire"),
    }
    for name, path in files.items():
        shutil.copy(path, directory / name)
    return current, retired


def populate_device(device, files):
    """Patch 2 of MAIN is blocked for user 0, 3 revoked, 4 halted, and 5 held for an update."""
    device.add_user(SECOND_USER)
    main = device.install(files / "main.apk", MAIN, 1)
    others = [device.install(files / source, package, 1) for source, package in (
        ("disabled.apk", DISABLED), ("retired.apk", RETIRED), ("split", SPLIT))]
    device.start().push(files / "main-1.patchd")
    assert device.run_app(main) == device.run_app(main) == 1
    device.push(files / "main-2.patchd")
    assert device.run_app(main, SECOND_USER) == 2
    for _ in range(3):
        device.launch(main).crash()
    assert device.run_app(main) == device.run_app(main) == 1
    for name in ("main-3.patchd", "revoke-3.order", "halt-4.order", "main-4.patchd",
                 "disabled-1.patchd", "retired-1.patchd", "split-1.patchd"):
        device.push(files / name)
    device.push(files / "main-5.patchd", "--hold")
    assert [device.run_app(app) for app in others] == [1, 1, 1]
    device.run_ctl("disable", DISABLED)
    device.push(files / "retire.order")
    assert [device.run_app(app) for app in (main, *others)] == [1, 0, 0, 1]
    assert device.run_app(main, SECOND_USER) == 2
    device.wait_until_idle()


def record_device(mode, publishers, output_directory):
    with Device(mode, echo_log=False) as device:
        device.trust(*publishers)
        populate_device(device, output_directory / "publisher")
        expected = {
            "status": get_status_rows(device),
            "log": get_log_entries(device),
            "staged": hash_staged_files(device),
            "installed": [
                dataclasses.asdict(app) | {"apks": [str(apk.relative_to(device.root))
                                                    for apk in app.apks]}
                for app in device.installed.values()],
        }
        # Leaves committed transactions in the write-ahead log, as an upgrade by reboot may.
        device.stop(signal.SIGKILL)
        (output_directory / mode).mkdir()
        run("cp", "-a", device.root / "data", device.root / "system", output_directory / mode)
    return expected


def record_patch_files(files, publishers):
    """Returns, by bundle name, the files that each build's first bundle stages."""
    staged = {}
    with Device(echo_log=False) as device:
        device.trust(*publishers)
        device.start()
        for source, package, version_code, bundle in (
                ("main.apk", MAIN, 1, "main-1.patchd"), ("updated.apk", MAIN, 2, "main-5.patchd"),
                ("disabled.apk", DISABLED, 1, "disabled-1.patchd"),
                ("split", SPLIT, 1, "split-1.patchd")):
            app = device.install(files / source, package, version_code)
            device.push(files / bundle)
            process = device.launch(app)
            process.report(CONFIRMED)
            process.kill()
            staged[bundle] = hash_files(process.directory, "**/*")
    return staged


def main():
    with tempfile.TemporaryDirectory() as scratch:
        output_directory = Path(scratch, "output")
        files = output_directory / "publisher"
        files.mkdir(parents=True)
        publishers = publish(files, Path(scratch))
        expected = {mode: record_device(mode, publishers, output_directory) for mode in MODES}
        expected["patch_files"] = record_patch_files(files, publishers)
        (output_directory / "expected.json").write_text(json.dumps(expected, indent=1))
        run("tar", "--create", "--xz", "--numeric-owner", "--sort=name", "--directory",
            output_directory, "--file", FIXTURES / "release-0.1.0.tar.xz", ".")


if __name__ == "__main__":
    main()
