"""Common user input: unusual file names, concatenated or pasted keys, and swapped arguments."""
import shlex
import zipfile
from pathlib import Path

import pytest
from packing import Packer, inspect_bundle, run_ctl, run_failing_ctl

from support.device import Publisher, run
from support.sample import NEW, OLD, compile_library, read_entries, write_entries

DIRECTORY = "my fixes (it's é)"


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def clear_utf8_flags(apk):
    """Clears each entry's UTF-8 flag, as `zip` on Linux and aapt do for non-ASCII names."""
    data = bytearray(apk.read_bytes())
    with zipfile.ZipFile(apk) as archive:
        central = archive.start_dir
        for entry in archive.infolist():
            central = data.index(b"PK\1\2", central) + 4
            data[entry.header_offset + 7] = data[central + 5] = 0
    apk.write_bytes(data)
    return apk


@pytest.mark.parametrize("repack", [Path, clear_utf8_flags])
def test_entries_may_have_any_name(publisher, direct, tmp_path, repack):
    packer = Packer(tmp_path, publisher)
    old = {"assets/größe 1.txt": "old", "assets/日本/😀": "kept", "assets/файл": "gone"}
    new = {**old, "assets/größe 1.txt": "new", "assets/файл": None, "assets/ñ": "added"}
    base, fixed = (repack(packer.write_file(OLD.copy_with(entries=entries)))
                   for entries in (old, new))
    staged = read_entries(packer.stage(direct, base, "--fixed", fixed) / "res/resources.apk")
    assert {name: staged[name] for name in staged if not name.isascii()} == {
        name: text.encode() for name, text in new.items() if text}


def test_paths_may_have_spaces_and_quotes(direct):
    directory = Path(DIRECTORY)
    (directory / "out dir").mkdir(parents=True)
    (directory / "out dir/libsample.so").write_bytes(compile_library(42))
    base = OLD.write_splits(directory / "base apks")
    bundle, public = directory / "fix 1", directory / "release key.pub"
    run_ctl("keygen", directory / "release key", "--no-password")
    output = run_ctl("pack", "--unsigned", "--number", 1, "--base", base, "-o", bundle,
                     "--lib", f"x86_64={directory}/out dir/libsample.so").stderr
    command, = (line.removeprefix("patchctl:")
                for line in output.splitlines() if "minisign" in line)
    run("sh", "-c", command.replace("KEY", shlex.quote(f"{directory}/release key.key")))
    run_ctl("attach", bundle, "--signature", "SIG", "--public-key", public)

    direct.replace_file(direct.trusted_keys,
                        f"{inspect_bundle(public)['public_key']} {OLD.package}\n")
    app = direct.install(base, OLD.package, OLD.version_code)
    direct.push(bundle.resolve())
    assert ((direct.list_patch_dirs(app)[0] / "lib/x86_64/libsample.so").read_bytes()
            == compile_library(42))


@pytest.mark.parametrize("text", [
    "{other} a.b\r\n\ufeff{key} com.example.*\r\n",
    "{other} a.b\n\ufeffuntrusted comment: joined\r\n{key}\N{NO-BREAK SPACE}com.example.*\r\n",
    "\N{NO-BREAK SPACE}{key}\N{ZERO WIDTH SPACE} com.example.*\N{NO-BREAK SPACE}",
])
def test_trusted_keys_may_be_joined_or_copied_from_a_page(direct, fix, publisher, tmp_path, text):
    direct.install(OLD)
    other = Publisher(tmp_path).public_key
    direct.replace_file(direct.trusted_keys, text.format(key=publisher.public_key, other=other))
    direct.push(fix(1))


def test_a_public_key_may_be_copied_from_a_page(publisher):
    text = publisher.key.with_suffix(".pub").read_text()
    Path("key").write_text(text.replace(" ", "\N{NO-BREAK SPACE}") + "\N{ZERO WIDTH SPACE}")
    assert inspect_bundle("key")["public_key"] == publisher.public_key


def test_an_invalid_key_file_is_named(fix):
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
        "-keyout", "key.pem", "-out", "certificate.pem")
    run("openssl", "pkcs12", "-export", "-inkey", "key.pem", "-in", "certificate.pem",
        "-passout", "pass:secret", "-out", "release.p12")
    Path("release.jks").write_bytes(bytes.fromhex("feedfeed 00000002 00000000"))
    Path("id.pub").write_text("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 somebody\n")
    for path, kind in [("release.p12", "a Java keystore"), ("release.jks", "a Java keystore"),
                       ("id.pub", "an SSH key"), (fix(1), "a bundle"),
                       (write_entries("keys.zip", {"release.key": ""}), "a zip")]:
        output = run_failing_ctl("retire", "--key", path, "-o", "command")
        assert f"{path} should be a secret key, but it is {kind}" in output


def test_an_invalid_apk_is_named(fix, publisher, tmp_path):
    Path("liba.so").write_bytes(compile_library(1))
    download = write_entries("app.xapk", {"manifest.json": "{}", "com.example.apk": "zip"})
    packer = Packer(tmp_path, publisher)
    for path, kind in [(download, "a zip with APKs in it"), (fix(1), "a bundle"),
                       (publisher.key, "a key"), ("liba.so", "a native library")]:
        assert f"{path}: this is {kind}" in packer.assert_refuses(path, "--fixed", NEW)
