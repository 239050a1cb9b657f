"""Packs a fix, pushes it to the real daemon on a scratch device, and shows what was staged."""
import argparse
import json
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

from support.device import Device, get_program_path, run
from support.sample import NEW, OLD

ALL_ABIS = "arm64-v8a,armeabi-v7a,x86_64,x86"


def print_heading(text):
    print(f"\n# {text}", flush=True)


def run_patchctl(directory, *arguments, check=True):
    words = [str(word) for word in arguments]
    print("$", shlex.join(["patchctl", *words]), flush=True)
    status = subprocess.run([get_program_path("patchctl"), *words], cwd=directory).returncode
    if check and status:
        sys.exit(status)
    return status == 0


def pack(directory, old, new):
    run_patchctl(directory, "keygen", "demo", "--no-password")
    command = ["pack", "--key", "demo.key", "--number", 1, "--base", old, "--fixed", new,
               "-o", "fix.patchd"]
    if not run_patchctl(directory, *command, check=False):
        print_heading(
            "pack refused. On a scratch device nothing can come of it, so try again with --force.")
        run_patchctl(directory, *command, "--force")
    run_patchctl(directory, "inspect", "fix.patchd")
    return json.loads(run(get_program_path("patchctl"), "inspect", directory / "fix.patchd",
                          "--json").stdout)


def show_staged(device, app, new):
    with zipfile.ZipFile(new) as fixed:
        contents = {fixed.read(name) for name in fixed.namelist() if name.endswith((".dex", ".so"))}
    for directory in sorted(device.root.glob(f"data/user*/0/{app.package}/tinker/patch-*")):
        print(f"/{directory.relative_to(device.root)}/")
        for path in sorted(each for each in directory.rglob("*") if each.is_file()):
            same = "  identical to the fixed APK's" if path.read_bytes() in contents else ""
            print(f"  {path.stat().st_size:>10,}  {path.relative_to(directory)}{same}")


def main():
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__,
                                     usage="%(prog)s [--art | OLD.apk NEW.apk]")
    parser.add_argument("apks", nargs="*", type=Path, help="default: a small sample app")
    apks = [path.absolute() for path in parser.parse_args().apks]
    if len(apks) not in (0, 2) or not all(path.is_file() for path in apks):
        parser.error("give two APK files, or none")

    with Device(abis=ALL_ABIS, echo_log=False) as device:
        directory = device.root / "publisher"
        directory.mkdir()
        old, new = apks or (OLD.write(directory / "old.apk").name,
                            NEW.write(directory / "new.apk").name)
        print_heading("The publisher makes a key, and packs the difference between two builds.")
        bundle = pack(directory, old, new)

        print_heading(f"A scratch device in {device.root} has the old build, and trusts the key.")
        app = device.install(directory / old, bundle["package"], bundle["version_code"])
        public_key = (directory / "demo.pub").read_text().splitlines()[1]
        device.replace_file(device.trusted_keys, f"{public_key} {app.package}\n")
        print("$", shlex.join(["patchd", *map(str, device.get_command()[1:])]), "&")
        device.start()

        print_heading("The operator pushes the fix.")
        run_patchctl(directory, "push", "fix.patchd", "--socket", device.socket)
        run_patchctl(directory, "status", "--socket", device.socket)
        print_heading("These files wait for the app's next cold start.")
        show_staged(device, app, directory / new)


if __name__ == "__main__":
    main()
