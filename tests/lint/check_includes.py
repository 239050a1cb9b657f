"""Fails if a C file includes a header of a higher layer, or on a cycle of daemon modules.

usage: check_includes.py, in the root of the source tree. docs/architecture.md has the layers.
"""
import graphlib
import re
import sys
from pathlib import Path

APP_LAYERS = ["lib/base", "lib/ipc", "lib/staging"]
DEVICE_LAYERS = [*APP_LAYERS, "lib/format", "lib/codec", "lib/rebuild"]
CLI_LAYERS = [*DEVICE_LAYERS, "lib/pack", "client/cli"]


def stack_layers(foundation, *layers):
    """Allows each of `layers` to include `foundation` and the layers before it."""
    return {layer: [*foundation, *layers[:index]] for index, layer in enumerate(layers)}


# The layers that each layer may include. A file belongs to the longest path that contains it.
ALLOWED_INCLUDES = {
    **stack_layers([], "lib/base", "lib/ipc", "lib/format", "lib/codec", "lib/rebuild"),
    "lib/staging": ["lib/base", "lib/ipc"],
    "lib/pack": DEVICE_LAYERS,
    "client/lib": APP_LAYERS,
    "client/android": [*APP_LAYERS, "lib/format", "client/lib"],
    "client/cli": CLI_LAYERS,
    "client/cli/device": CLI_LAYERS,
    "client/cli/signing": CLI_LAYERS,
    **stack_layers([*CLI_LAYERS, "client/cli/device", "client/cli/signing"],
                   "client/cli/commands", "client/cli/main.c"),
    **stack_layers(DEVICE_LAYERS, "daemon/common", "daemon/device", "daemon/plan", "daemon/store",
                   "daemon/worker", "daemon/reconcile", "daemon/server", "daemon/main.c"),
}
INCLUDE_ROOTS = ["lib", "client", "client/lib", "daemon"]


def find_includes(source):
    """Yields (line number, path) for each of the project's headers that `source` includes."""
    for line_number, line in enumerate(source.read_text().splitlines(), 1):
        if (match := re.match(r'#\s*include "(.+)"', line)) and not match[1].endswith(".pb-c.h"):
            candidates = (Path(root, match[1]) for root in (source.parent, *INCLUDE_ROOTS))
            header = next(filter(Path.is_file, candidates)).resolve()
            yield line_number, header.relative_to(Path.cwd())


def find_layer(path):
    return max(filter(path.is_relative_to, ALLOWED_INCLUDES), key=len)


def find_violations():
    # A module is a .c file and the header with the same stem.
    included_modules = {}
    for source in sorted(path for root in ("lib", "client", "daemon")
                         for path in Path(root).rglob("*.[ch]")):
        module, layer = source.with_suffix(""), find_layer(source)
        for line_number, header in find_includes(source):
            if find_layer(header) not in (layer, *ALLOWED_INCLUDES[layer]):
                yield f"{source}:{line_number}: includes {header}, which is not in a lower layer"
            if source.is_relative_to("daemon") and header.with_suffix("") != module:
                included_modules.setdefault(module, set()).add(header.with_suffix(""))
    try:
        graphlib.TopologicalSorter(included_modules).prepare()
    except graphlib.CycleError as error:
        yield f"include cycle: {' includes '.join(map(str, reversed(error.args[1])))}"


if __name__ == "__main__":
    sys.exit("\n".join(find_violations()) or None)
