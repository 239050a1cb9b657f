"""Helpers for the tests of patchctl's publishing commands."""
import json
import random
import re
import tempfile
from pathlib import Path

from support.device import get_program_path, run
from support.sample import App


def run_ctl(*arguments, **options):
    return run(get_program_path("patchctl"), *arguments, **options)


def run_failing_ctl(*arguments, status=1, **options):
    """Asserts that patchctl fails, and returns its error output."""
    result = run_ctl(*arguments, check=False, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    return result.stderr


def inspect_bundle(path, *options):
    return json.loads(run_ctl("inspect", path, "--json", *options).stdout)


def generate_mutations(original, count, offsets=None):
    """Yields `count` seeded copies with up to three bytes changed, at `offsets` or anywhere."""
    generator = random.Random(6)
    for _ in range(count):
        copy = bytearray(original)
        for index in generator.sample(offsets or range(len(copy)), generator.randint(1, 3)):
            copy[index] = generator.choice(b"\0\1\2\n-A\x7F\xFF")
        yield bytes(copy)


def format_class(name, *members, parent="java/lang/Object"):
    return f".class public L{name};\n.super L{parent};\n" + "\n".join(members)


def format_method(signature, *instructions):
    return "\n".join([f".method public {signature}", ".registers 4", *instructions, "return-void",
                      ".end method"])


class Packer:
    """Runs `patchctl pack` in `directory`. App and bytes arguments are written to files there."""

    def __init__(self, directory, publisher):
        self.directory, self.publisher = directory, publisher
        self.bundle = directory / "fix.patchd"
        self.number = 1

    def write_file(self, contents, name="file"):
        path = Path(tempfile.mkdtemp(dir=self.directory), name)
        if isinstance(contents, App):
            return contents.write(path)
        path.write_bytes(contents)
        return path

    def get_arguments(self, base, *options):
        words = [self.write_file(word) if isinstance(word, (App, bytes)) else word
                 for word in (base, *options)]
        return ["pack", "--key", self.publisher.key, "--number", self.number, "-o", self.bundle,
                "--base", *words]

    def assert_packs(self, base, *options):
        """Returns the paths that the bundle stages, and stores pack's messages in `self.output`."""
        self.output = run_ctl(*self.get_arguments(base, *options)).stderr
        return [each["path"] for each in inspect_bundle(self.bundle)["files"]]

    def assert_refuses(self, base, *options, status=1):
        self.bundle.unlink(missing_ok=True)
        output = run_failing_ctl(*self.get_arguments(base, *options), status=status)
        assert not list(self.directory.glob("fix.patchd*"))
        return output

    def get_refusals(self, base, *options):
        """Returns the text of each refusal, and stores the checks' names in `self.check_names`."""
        output = self.assert_refuses(base, *options)
        matches = re.findall(r"^patchctl: refused: (.*) \[([a-z-]+)\]$", output, re.MULTILINE)
        assert len(matches) == output.count("patchctl: refused: "), output
        self.check_names = {name for _, name in matches}
        return [text for text, _ in matches]

    def stage(self, device, base, *options):
        """Installs the base, and packs and pushes the fix. Returns the patch directory."""
        base = self.write_file(base) if isinstance(base, App) else base
        self.assert_packs(base, *options)
        app = device.install(base, App.package, App.version_code)
        device.push(self.bundle)
        (directory,) = device.list_patch_dirs(app)
        return directory
