"""Keys and signatures, against the real minisign and OpenSSL."""
import base64
import os
import pty
import subprocess
from pathlib import Path

import pytest
from packing import generate_mutations, inspect_bundle, run_ctl, run_failing_ctl

from support.device import get_program_path, run
from support.sample import NEW, OLD

PASSWORD = "pässword with spaces"


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, contents):
    Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return name


def run_minisign(*arguments, typed=""):
    subprocess.run(["minisign", *arguments], input=typed.encode(), check=True, capture_output=True,
                   start_new_session=True)


def verify_with_minisign(name, typed=""):
    run_minisign("-S", "-s", f"{name}.key", "-m", write_file("message", "text"), typed=typed)
    run_minisign("-V", "-p", f"{name}.pub", "-m", "message")


def get_sign_arguments(*options):
    """Returns patchctl arguments that write a small signed file."""
    return ["retire", *options, "-o", "command"]


def run_on_terminal(arguments, *answers):
    """Enters each answer at a prompt. Returns the exit status and the terminal's output."""
    child, terminal = pty.fork()
    if not child:
        os.execv(get_program_path("patchctl"), ["patchctl", *arguments])
    displayed = b""
    for answer in answers:
        prompt = b""
        while not prompt.endswith(b": "):
            prompt += os.read(terminal, 1000)
        displayed += prompt
        os.write(terminal, f"{answer}\n".encode())
    with pytest.raises(OSError):
        while True:
            displayed += os.read(terminal, 1000)
    os.close(terminal)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), displayed.decode()


def test_keys_without_a_password_work_both_ways():
    output = run_ctl("keygen", "ours", "--no-password", umask=0).stdout
    assert Path("ours.key").stat().st_mode & 0o777 == 0o600
    assert Path("ours.pub").read_text().splitlines()[1] in output
    verify_with_minisign("ours")
    run_minisign("-G", "-W", "-s", "theirs.key", "-p", "theirs.pub")
    run_ctl(*get_sign_arguments("--key", "theirs.key"))
    key = inspect_bundle("command", "--public-key", "theirs.pub")["key"]
    assert key.lstrip("0") in Path("theirs.pub").read_text()
    assert (f"it names the key {key}"
            in run_failing_ctl("inspect", "command", "--public-key", "ours.pub"))


def test_a_password_is_the_default_and_minisign_accepts_it():
    status, displayed = run_on_terminal(["keygen", "ours"], PASSWORD, PASSWORD)
    assert status == 0 and PASSWORD not in displayed
    assert base64.b64decode(Path("ours.key").read_text().splitlines()[1])[2:4] == b"Sc"
    verify_with_minisign("ours", f"{PASSWORD}\n")


def test_minisigns_protected_key_signs():
    run_minisign("-G", "-s", "theirs.key", "-p", "theirs.pub", typed=f"{PASSWORD}\n" * 2)
    run_ctl(*get_sign_arguments("--key", "theirs.key", "--password-file",
                                write_file("saved", f"\ufeff{PASSWORD}\r\n")))
    assert inspect_bundle("command", "--public-key", "theirs.pub")["verified"]
    output = run_failing_ctl(*get_sign_arguments("--key", "theirs.key", "--password-file",
                                                 write_file("saved", f"{PASSWORD} \n")))
    assert "wrong password for theirs.key: the one given starts or ends with a space" in output


def test_keygen_writes_nothing_for_an_invalid_password():
    status, displayed = run_on_terminal(["keygen", "k"], "one", "two")
    assert status == 1 and "the passwords differ" in displayed
    assert "--no-password" in run_failing_ctl("keygen", "k", start_new_session=True)
    for contents, words in [("\n", "empty"), ("a \n", "space"), ("a".encode("utf-16"), "UTF-16")]:
        assert (words
                in run_failing_ctl("keygen", "k", "--password-file", write_file("saved", contents)))
    assert os.listdir() == ["saved"]


@pytest.mark.parametrize("taken", ["k.key", "k.pub"])
def test_keygen_overwrites_nothing(taken):
    write_file(taken, "precious")
    assert f"{taken} already exists" in run_failing_ctl("keygen", "k", "--no-password")
    assert os.listdir() == [taken] and Path(taken).read_text() == "precious"


def test_key_files_are_parsed_leniently(publisher):
    comment, line = publisher.key.read_text().splitlines()
    public = write_file("pasted.pub", f" {publisher.public_key} \r\n")
    for text in [f"\ufeff{comment}\r\n{line}\r\n", f"\n  {comment}  \n\n\t{line}  ", line,
                 f"{comment}\n{line[:76]}\n{line[76:]}\n",
                 f"{comment}\n{line} ".replace(" ", "\N{NO-BREAK SPACE}")]:
        run_ctl(*get_sign_arguments("--key", write_file("pasted.key", text)))
        assert inspect_bundle("command", "--public-key", public)["verified"]


def test_a_wrong_key_file_is_named(publisher):
    public = publisher.key.with_suffix(".pub")
    raw = bytearray(base64.b64decode(publisher.key.read_text().splitlines()[1]))
    raw[100] ^= 1
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", "private.pem")
    for path, words in [(public, "should be a secret key, but it is a public key"),
                        ("private.pem", "a private key in PEM"), (write_file("empty", ""), "empty"),
                        (write_file("flipped", base64.b64encode(raw)),
                         "the key in flipped is damaged"),
                        (write_file("wide", publisher.key.read_text().encode("utf-16")), "UTF-16"),
                        ("/dev/zero", "too large"), ("missing", "cannot open missing")]:
        assert words in run_failing_ctl(*get_sign_arguments("--key", path))
    assert not Path("command").exists()
    output = run_failing_ctl("inspect", publisher.key)
    assert "but it is a secret key" in output
    assert publisher.key.read_text().split()[-1] not in output


def test_a_mutated_key_signs_correctly_or_fails(publisher):
    run_ctl(*get_sign_arguments("--key", publisher.key))
    expected, statuses = Path("command").read_bytes(), set()
    for mutated in generate_mutations(publisher.key.read_bytes(), 60):
        statuses.add(run_ctl(*get_sign_arguments("--key", write_file("k", mutated)),
                             check=False).returncode)
        assert Path("command").read_bytes() == expected
    assert statuses == {0, 1}


def pack(*signing):
    return run_ctl("pack", *signing, "--number", 1, "--base", OLD.write("old.apk"),
                   "--fixed", NEW.write("new.apk"))


def test_minisigns_signature_gives_the_same_bundle_as_the_key(publisher, direct):
    pack("--key", publisher.key, "-o", "direct")
    assert "minisign -S" in pack("--unsigned", "-o", "fix").stderr
    assert inspect_bundle("fix")["key"] is None
    direct.install(OLD)
    assert direct.push("fix", check=False).returncode == 1

    run_minisign("-S", "-s", publisher.key, "-m", "fix.tosign")
    attach = ["attach", "fix", "--signature", "fix.tosign.minisig",
              "--public-key", publisher.key.with_suffix(".pub")]
    run_ctl(*attach)
    assert Path("fix").read_bytes() == Path("direct").read_bytes()
    assert "signed already" in run_failing_ctl(*attach)


def test_a_pem_key_signs_through_openssl(direct):
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", "private.pem")
    run("openssl", "pkey", "-in", "private.pem", "-pubout", "-out", "public.pem")
    line = inspect_bundle("public.pem")["public_key"]
    pack("--unsigned", "-o", "fix")
    unsigned = Path("fix").read_bytes()
    openssl = ["openssl", "pkeyutl", "-sign", "-rawin", "-inkey", "private.pem", "-out", "sig"]
    attach = ["attach", "fix", "--public-key", "public.pem", "--signature"]

    run(*openssl, "-in", "fix.tosign")
    assert "or openssl fix.digest" in run_failing_ctl(*attach, "sig")
    assert "should be a signature, but it is a public key" in run_failing_ctl(*attach, "public.pem")
    run(*openssl, "-in", "fix.digest")
    assert f"{line} {OLD.package}" in run_ctl(*attach, "sig", "-o", "signed").stdout
    run_ctl(*attach, write_file("sig.txt", base64.encodebytes(Path("sig").read_bytes())), "-o",
            "again")
    assert Path("again").read_bytes() == Path("signed").read_bytes()
    assert Path("fix").read_bytes() == unsigned

    direct.replace_file(direct.trusted_keys, f"{line} {OLD.package}\n")
    direct.restart()
    direct.install(OLD)
    direct.push("signed")
    assert direct.get_state(1) == "staged"
