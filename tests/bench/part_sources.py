"""Each source that pack takes, in both of the daemon's modes."""
import hashlib
import zipfile

import measure
import peers
from report import create_table, format_mib, format_ms, format_number, print_progress

from support.device import MODES


def prepare_fixed(bench, pair):
    return pair.old, ["--fixed", pair.new], lambda files: measure.check_against_fixed(pair, files)


def create_loose_source(kind):
    def source(bench, pair):
        directory, options, changes = bench.create_directory(), [], pair.changes[kind]
        for name, (_, contents) in changes.items() if kind != "res" else ():
            *directories, file = name.split("/")
            (directory / file).write_bytes(contents)
            options += [
                f"--{kind}",
                f"{directories[1]}={directory / file}" if directories else directory / file,
            ]

        def check(files):
            staged = set(measure.read_staged_entries(files).values())
            assert all(new in staged for _, new in changes.values()), f"{pair.name}: --{kind}"

        return pair.old, options or ["--res", pair.new], check
    return source


def prepare_tinker(bench, pair):
    patch_result = peers.build_tinker_patch(bench, pair)

    def check(files):
        """Tinker's dex files are not the fixed APK's, but its patch gives their MD5s."""
        staged = {hashlib.md5(contents).hexdigest()
                  for contents in measure.read_staged_entries(files).values()}
        with zipfile.ZipFile(patch_result.patch) as patch:
            for line in patch.read("assets/dex_meta.txt").decode().split():
                name, _, _, for_art, *_ = line.split(",")
                assert name not in pair.changes["dex"] or for_art in staged, f"{pair.name}: {name}"

    return patch_result.base, ["--tinker", patch_result.patch], check


CASES = [
    ("u2-hotfix", "--fixed", prepare_fixed),
    ("u2-hotfix", "--dex", create_loose_source("dex")),
    ("u2-hotfix", "--tinker", prepare_tinker),
    ("u2-depbump", "--fixed", prepare_fixed),
    ("u2-depbump", "--dex", create_loose_source("dex")),
    ("u2-depbump", "--tinker", prepare_tinker),
    ("apidemos-res", "--res", create_loose_source("res")),
    ("so-rollup", "--lib", create_loose_source("lib")),
]


def run(bench):
    rows = []
    for name, option, source in CASES:
        if source is prepare_tinker and not bench.with_peers:
            continue
        print_progress(f"{name} {option}")
        base, options, check = source(bench, bench.get_pair(name))
        packed = measure.time_pack(bench, base, *options, runs=1)
        # Only Tinker's loader can start a Tinker patch, and it does not use handoff mode.
        for mode in MODES if source is not prepare_tinker else ["direct"]:
            pushed = measure.time_push(
                bench, base, packed, mode, source is not prepare_tinker, runs=3
            )
            check(pushed.files)
            rows.append(
                {
                    "pair": name,
                    "source": f"`{option}`",
                    "mode": mode,
                    "bundle, bytes": format_number(packed.size),
                    "pack, ms": format_ms(packed.seconds),
                    "push, ms": format_ms(pushed.seconds),
                    "peak, MiB": format_mib(pushed.peak),
                }
            )
            if pushed.app_seconds:
                rows[-1]["next start, ms"] = format_ms(pushed.app_seconds)
    return [create_table("sources", rows)]
