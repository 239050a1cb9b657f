"""Summarizes the branch counts from tests/coverage/run, or annotates the given source files."""
import json
import os
import sys
from pathlib import Path

from support.device import run

ROOT, BUILD = Path(os.environ["PATCHD_ROOT"]), Path(os.environ["PATCHD_BUILD"])
DIRECTORIES = ["daemon", "lib", "client/lib"]
MIN_PERCENT = 85


def run_llvm_cov(command, *arguments):
    targets = json.loads(run("meson", "introspect", "--targets", BUILD).stdout)
    first, *others = (each["filename"][0] for each in targets
                      if each["type"] == "executable" and each["build_by_default"]
                      and each["target_sources"][0]["language"] == "c")
    # llvm-cov's "mismatched data" warning concerns inline functions that a file includes but never
    # calls. They are counted in the files that call them.
    return run("llvm-cov-22", command, f"--instr-profile={BUILD}/counts.profdata", first,
               *(f"--object={each}" for each in others), *arguments).stdout


def count_branches_by_file():
    """Returns {path: (covered branches, total branches)}."""
    [data] = json.loads(run_llvm_cov("export", "--summary-only"))["data"]
    files = {Path(os.path.relpath(each["filename"], ROOT)): each["summary"]["branches"]
             for each in data["files"]}
    unseen = {path.relative_to(ROOT) for directory in DIRECTORIES
              for path in (ROOT / directory).rglob("*.c")} - set(files)
    if unseen:
        sys.exit(f"{min(unseen)} is in no program, so it could not be counted")
    return {path: (each["covered"], each["count"]) for path, each in files.items()
            if any(map(path.is_relative_to, DIRECTORIES))}


def print_row(name, counts):
    taken, count = map(sum, zip(*counts))
    print(f"{str(name):40}{count:9}{count - taken:8}{100 * taken / count:8.1f}%")
    return 100 * taken / count


def main():
    files = count_branches_by_file()
    print(f"{'':40}{'branches':>9}{'missed':>8}{'taken':>9}")
    for path in sorted(files, key=lambda path: files[path][1] - files[path][0]):
        if files[path][1]:
            print_row(path, [files[path]])
    print()
    for directory in DIRECTORIES:
        print_row(f"{directory}/",
                  [files[path] for path in files if path.is_relative_to(directory)])
    if print_row("all", files.values()) < MIN_PERCENT:
        sys.exit(f"Less than {MIN_PERCENT}% of the branches were taken.")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(run_llvm_cov("show", "--show-branches=count", f"--path-equivalence={ROOT},{ROOT}",
                           *map(os.path.abspath, sys.argv[1:])))
    else:
        main()
