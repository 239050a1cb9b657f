"""Compiles the shipped policy with the stub platform policy in policy/."""
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
MACROS = HERE.parent.parent / "sepolicy/module/platform_macros"


def compile_sources(output, sources):
    base = HERE / "policy"
    text = subprocess.run(
        ["m4", "--fatal-warnings", MACROS, base / "head", base / "platform.te", *sources,
         base / "harness.te", base / "tail"], check=True, stdout=subprocess.PIPE).stdout
    source = output.with_suffix(".conf")
    source.write_bytes(text)
    subprocess.run(["checkpolicy", "-M", "-U", "deny", "-c", "30", "-o", output, source],
                   check=True)


def compile_rom(output, directories):
    """Compiles in the order of Android's build, with the line that direct mode adds to the
    platform."""
    attribute = output.with_suffix(".attribute")
    attribute.write_text("attribute patchd_stager;\n")
    compile_sources(output, [attribute, *(path for pattern in ("te_macros", "*.te")
                                          for directory in directories
                                          for path in sorted(directory.glob(pattern)))])


def convert_rule(rule):
    """Converts a sepolicy.rule line to policy source. Accepts only forms valid in Magisk and
    KernelSU."""
    for form, source in [
        (r"(allow|dontaudit) (\w+) (\w+) (\w+) (\w+)", r"\1 \2 \3:\4 \5;"),
        (r"type (\w+) (\w+)", r"type \1, \2;"),
        (r"attribute \w+|typeattribute \w+ \w+", r"\g<0>;"),
        (r"(type_transition \w+ \w+) (\w+ \w+)", r"\1:\2;"),
        (r"(type_transition \w+ \w+) (\w+ \w+) (\w+)", r'\1:\2 "\3";'),
    ]:
        if match := re.fullmatch(form, rule):
            return match.expand(source)
    raise ValueError(f"a root manager would skip: {rule}")


def compile_module(output, rules):
    source = output.with_suffix(".te")
    source.write_text("".join(convert_rule(rule) + "\n" for rule in rules.splitlines()))
    compile_sources(output, [source])
