"""patchctl's command line, and the manuals and completions that must agree with it."""
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.device import get_program_path, run

CLI = Path(__file__).parents[2] / "client/cli"
# Passed to every device command, so that no test here reaches adb or a device.
MISSING_SOCKET = ["--socket", "/nonexistent/patchd"]
REVOKE = ["revoke", "--package", "a.b", "--number", "1"]


def run_patchctl(*arguments, **options):
    return run(get_program_path("patchctl"), *arguments, env={"PATH": "/nonexistent"}, **options)


def find_options(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


@pytest.fixture(scope="module")
def commands():
    """Maps each command to the long options in its --help."""
    names = re.findall(r"^  ([a-z-]+)", run_patchctl("--help").stdout, re.MULTILINE)
    assert {"keygen", "pack", "push", "doctor"} < set(names)
    return {name: set(re.findall(r"^  (?:-., |    )(--\S+)", run_patchctl(name, "--help").stdout,
                                 re.MULTILINE)) for name in names}


def test_version():
    assert re.fullmatch(r"patchctl \d+\.\d+\.\d+\n", run_patchctl("--version").stdout)


@pytest.mark.parametrize("arguments, words", [
    ([], "missing COMMAND"),
    (["pusj"], "'pusj' is not a command"),
    (["push", *MISSING_SOCKET], "missing FILE"),
    (["push", "a", "b", *MISSING_SOCKET], "unexpected argument 'b'"),
    (["push", "a", "--wait", "revoked", *MISSING_SOCKET], "--wait takes"),
    (["push", "a", "--hold=1", *MISSING_SOCKET], "--hold takes no value"),
    (["push", "a", "--restart", "--tcp", "1"], "use -s, not --tcp"),
    (["status", "--colour", *MISSING_SOCKET], "unknown option --colour"),
    (["status", "--socket"], "--socket needs a value"),
    (["status", "--socket", ""], "--socket has an empty"),
    (["status", *MISSING_SOCKET, *MISSING_SOCKET], "--socket is given twice"),
    (["status", "--all", *MISSING_SOCKET], "--all and --socket both"),
    (["status", "--tcp", "65536"], "from 1 to 65535"),
    (["disable", "a.b; reboot\x1b", *MISSING_SOCKET], "'a.b; reboot?' is not a package name"),
    (["revoke", "--key", "k", "--number", "1", *MISSING_SOCKET], "--package is required"),
    ([*REVOKE, *MISSING_SOCKET], "missing --key"),
    ([*REVOKE, "--unsigned", *MISSING_SOCKET], "add -o FILE"),
    ([*REVOKE, "--key", "k", "-o", "/nonexistent/order", *MISSING_SOCKET],
     "--socket has no effect"),
    (["rollout", *REVOKE[1:], "--key", "k", "--percent", "101", *MISSING_SOCKET], "from 0 to 100"),
])
def test_usage_errors(arguments, words):
    result = run_patchctl(*arguments, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_a_failed_write_to_stdout_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([get_program_path("patchctl"), "--help"], stdout=full,
                                stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "cannot write to standard output" in result.stderr


def read_manual(name):
    """Returns the man page's sections and subsections, with options unescaped."""
    page = CLI / "man" / name
    run("mandoc", "-T", "lint", "-W", "warning", page)
    parts = re.split(r"^\.S[hs] (.*)\n", page.read_text().replace("Fl -", "--"), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2]))


def test_patchctl_manual(commands):
    parts = read_manual("patchctl.1")
    assert {name for name in parts if name.islower()} == commands.keys()
    for name, options in commands.items():
        synopsis = parts[name].splitlines()[0].split()
        described = find_options(parts[name]) | {"--help"}
        for word, section in ("sign", "SIGNING"), ("where", "DEVICES"):
            described |= find_options(parts[section]) if word in synopsis else set()
        assert described == options, name


def test_patchd_manual():
    assert find_options(read_manual("patchd.8")["DESCRIPTION"]) == find_options(
        run(get_program_path("patchd"), "--help").stdout)


def complete_in_bash(line):
    return ["bash", "--norc", "-c", f"""
        . /usr/share/bash-completion/bash_completion
        . {shlex.quote(str(CLI))}/completion/patchctl.bash
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_CWORD={line.count(" ")}
        COMP_WORDS=({shlex.join(line.split(" "))})
        _patchctl
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """]


def complete_in_zsh(line):
    """zsh completes only on a terminal. Tab is bound to insert all matches and save them."""
    setup = f"""fpath=({shlex.quote(str(CLI))}/completion $fpath); autoload compinit; compinit -uD
        insert_all() {{ compstate[insert]=all }}; comppostfuncs=(insert_all)
        tab() {{
            local typed=$BUFFER; zle complete-word
            [[ $BUFFER == $typed ]] || print -r -- ${{BUFFER#${{typed% *}}}} >../offered
            exit
        }}
        zle -N tab; bindkey '^I' tab; PS1=ready"""
    # Input sent before the prompt appears can be lost when zsh initializes the terminal.
    return ["zsh", "-f", "-c", """
        zmodload zsh/zpty; zpty shell zsh -f -i; print -r -- $1 >../setup; : >../offered
        zpty -w shell '. ../setup'; zpty -r shell output '*ready'
        zpty -w -n shell $2$'\\t'; zpty -r shell >/dev/null; cat ../offered
    """, "zsh", setup, line]


@pytest.fixture(params=[complete_in_bash, complete_in_zsh], ids=["bash", "zsh"])
def complete(request, tmp_path):
    for directory in "bin", "work":
        (tmp_path / directory).mkdir()
    (tmp_path / "work/fix.patchd").touch()
    (tmp_path / "bin/patchctl").symlink_to(get_program_path("patchctl"))
    adb = tmp_path / "bin/adb"
    adb.write_text("#!/bin/sh\nprintf 'List of devices attached\\nAB12\\tdevice\\n\\n'\n")
    adb.chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.defpath}", "HOME": str(tmp_path), "TERM": "dumb"}
    return lambda line: set(
        run(*request.param(f"patchctl {line}"), cwd=tmp_path / "work", env=env).stdout.split())


def test_completion_of_commands_and_options(complete, commands):
    assert complete("") - find_options(" ".join(complete("-"))) == commands.keys()
    for name, options in commands.items():
        assert complete(f"{name} --") == options, name


def test_completion_of_values(complete):
    assert complete("push --wait ") == {"stored", "ready", "staged", "loaded", "confirmed"}
    assert complete("status -s ") == complete("--serial ") == {"AB12"}
    assert complete("-s AB12 push --ho") == {"--hold"}
    assert complete("push f") == complete("pack --base f") == {"fix.patchd"}
    assert complete("revoke --package f") == complete("status f") == set()
    assert complete("pack --previous f") == {"fix.patchd"}
    assert complete("pack --fixed-resource-mapping f") == {"fix.patchd"}
    assert complete("pack --allow ") == list_checks()


def list_checks():
    return set(re.findall(r"^  ([a-z][a-z-]+) ", run_patchctl("pack", "--help").stdout,
                          re.MULTILINE))


def test_the_manual_lists_every_check():
    documented = re.findall(r"^\.It Cm (\S+)$", read_manual("patchctl.1")["pack"], re.MULTILINE)
    assert "manifest" in documented and set(documented) == list_checks()
