"""Runs Tinker's builder and the binary diff tools on a pair."""
import functools
import importlib
import os
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pairs
from measure import time_call

from support.cache import build_cached
from support.device import run
from tinker.upstream import Upstream, convert_to_dex_035

HDIFFPATCH = "hdiffpatch==2.6.0"


@functools.cache
def load_hdiffpatch():
    directory = build_cached(f"bench/{HDIFFPATCH}", lambda path: run(
        sys.executable, "-m", "pip", "install", "--target", path, HDIFFPATCH))
    sys.path.append(str(directory))
    return importlib.import_module("hdiffpatch")


DIFF_TOOLS = {
    "bsdiff": lambda old, new, patch: run("bsdiff", old, new, patch),
    "xdelta3": lambda old, new, patch: run("xdelta3", "-9", "-A", "-S", "lzma", "-s", old, new,
                                           patch),
    "zstd": lambda old, new, patch: run("zstd", "-19", f"--patch-from={old}", new, "-o", patch),
    "HDiffPatch": lambda old, new, patch: patch.write_bytes(
        load_hdiffpatch().diff(old.read_bytes(), new.read_bytes(), compression="lzma2")),
}


def measure_diff_sizes(bench, pair, kind):
    """{peer: bytes}. Resources are joined into one file, which is the peers' best case."""
    versions = list(pair.changes[kind].values())
    if kind == "res":
        versions = [[b"".join(side) for side in zip(*versions)]]
    directories = [bench.create_directory() for _ in versions]
    for directory, (old, new) in zip(directories, versions):
        # bsdiff cannot read an empty file.
        (directory / "old").write_bytes(old or b"\0")
        (directory / "new").write_bytes(new or b"\0")
    load_hdiffpatch()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for job in [pool.submit(diff_tool, directory / "old", directory / "new", directory / peer)
                    for peer, diff_tool in DIFF_TOOLS.items() for directory in directories]:
            job.result()
    return {
        peer: sum((directory / peer).stat().st_size for directory in directories)
        for peer in DIFF_TOOLS
    }


@dataclass
class TinkerPatch:
    base: Path
    patch: Path
    build_seconds: float

    def size(self, kind):
        """Compressed bytes, without its meta files, its test dex and its signature."""
        with zipfile.ZipFile(self.patch) as archive:
            return sum(entry.compress_size for entry in archive.infolist()
                       if pairs.get_entry_kind(entry.filename) == kind
                       and not entry.filename.endswith(("_meta.txt", "tinker_resource.txt")))

    def time_dex_stage(self):
        return Upstream().time_dex_stage(self.base, self.patch)


@functools.cache
def build_tinker_patch(bench, pair):
    directory, upstream = bench.create_directory(), Upstream()
    old = convert_to_dex_035(pair.old, directory / "old.apk")
    new = convert_to_dex_035(pair.new, directory / "new.apk")
    seconds, patch = time_call(upstream.build_patch, old, new, directory / "out", foreign=True,
                               jvm_options=())
    return TinkerPatch(old, patch, seconds)
