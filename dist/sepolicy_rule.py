"""Turns policy sources into a root module's sepolicy.rule, on standard output.

usage: sepolicy_rule.py DIRECTORY...

Magisk and KernelSU both take one statement a line, and skip one that names a type or a permission
which the device's release lacks. KernelSU reads at most 100 characters between braces, so every
statement here has one source, one target and one permission.
"""
import itertools
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MACROS = Path(__file__).parent.parent / "sepolicy/module/platform_macros"


def expand_macros(directories: list[str]) -> str:
    """Returns the m4 output for the sources in `directories`, in the order of Android's build."""
    sources = [path for pattern in ("te_macros", "*.te") for directory in directories
               for path in sorted(Path(directory).glob(pattern))]
    return subprocess.run(["m4", "--fatal-warnings", MACROS, *sources], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def parse_statement(statement: str) -> list[list[str]]:
    """Returns the fields of `statement`, each as a list of alternatives."""
    if re.search(r"[-~*]", statement):
        raise ValueError(f"a root manager cannot express: {statement.strip()}")
    fields: list[list[str]] = []
    depth = 0
    for token in re.findall(r"[{}]|[\w.]+", statement):
        if depth == 0:
            fields.append([])
        depth += (token == "{") - (token == "}")
        if token not in "{}":
            fields[-1].append(token)
    return fields


def translate_statement(statement: str) -> Iterator[str]:
    for keyword, subject, *rest in itertools.product(*parse_statement(statement)):
        if keyword == "type":
            yield f"type {subject} {rest[0]}"
            yield from (f"typeattribute {subject} {attribute}" for attribute in rest[1:])
        else:
            yield " ".join([keyword, subject, *(subject if w == "self" else w for w in rest)])


def generate_rules(directories: list[str]) -> list[str]:
    statements = filter(str.strip, re.sub(r"#.*", "", expand_macros(directories)).split(";"))
    lines = dict.fromkeys(line for statement in statements
                          for line in translate_statement(statement))
    return sorted(lines, key=lambda line: not line.startswith(("type ", "attribute ")))


if __name__ == "__main__":
    print("\n".join(generate_rules(sys.argv[1:])))
