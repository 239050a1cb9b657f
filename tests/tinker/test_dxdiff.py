"""Generated dex pairs: for each diff, patchd's output must equal DexPatchApplier's."""
import hashlib
import random
import shutil
import struct
from pathlib import Path

import pytest

from support import sample, wire
from support.device import get_program_path, run
from tinker import dex_pairs
from tinker.dex_pairs import Pair
from tinker.tinker_app import OLD, compute_md5, format_diff_line

# Some of the program's string indices exceed 0xFFFF in the old file, and most in the new one.
JUMBO = Pair(100, strings=(65200, 65500))
HIGH_TYPES = Pair(101, types=(32700, 32740))
PAIRS = [*map(Pair, range(8)), JUMBO, HIGH_TYPES]
# See version3/README.md.
RECORDED = Path(__file__).with_name("version3")
RECORDED_PAIRS = [Pair(200, 20, polymorphic=True),
                  Pair(201, 20, (32500, 32800), (32700, 32740), polymorphic=True)]


@pytest.fixture(scope="module")
def directories(upstream, tmp_path_factory):
    directories = dex_pairs.assemble(upstream, PAIRS, tmp_path_factory.mktemp("pairs"), api=21)
    upstream.diff_dex(directories)
    return dict(zip(PAIRS, directories))


def read_all(directories, name):
    return [(directory / name).read_bytes() for directory in directories]


def write_patch(directory, names, old_files, diffs, md5s):
    meta = "".join(map(format_diff_line, names, [""] * len(names), old_files, md5s))
    return sample.write_entries(directory / "patch.apk", {
        "assets/package_meta.txt": "", "assets/dex_meta.txt": meta, **dict(zip(names, diffs))})


def rebuild_on_device(device, publisher, output_directory, old_files, diffs, md5s):
    """Returns the dex files that `device` rebuilds from a patch with `diffs`."""
    names = [f"{number}.dex" for number in range(len(diffs))]
    base = OLD.copy_with(entries=dict(zip(names, old_files))).write(output_directory / "base.apk")
    patch = write_patch(output_directory, names, old_files, diffs, md5s)
    app = device.install(base, OLD.package, OLD.version_code)
    device.push(publisher.pack(base, None, 1, "--tinker", patch, "--force"))
    (directory,) = device.list_patch_dirs(app)
    return [(directory / "dex" / name).read_bytes() for name in names]


def test_version_2(direct, publisher, directories, tmp_path):
    old_files, diffs, applied = (read_all(directories.values(), name)
                                 for name in ("old.dex", "diff", "applied.dex"))
    assert rebuild_on_device(direct, publisher, tmp_path, old_files, diffs,
                             map(compute_md5, applied)) == applied
    assert {diff[:8] for diff in diffs} == {b"DXDIFF\2\0"}


def test_items_are_copied_where_no_index_moves(direct, publisher, upstream, directories, tmp_path):
    """As in the primary dex, which Tinker's builder diffs even if it has not changed."""
    moved = directories[PAIRS[0]]
    for name in ("old.dex", "new.dex"):
        shutil.copy(moved / "applied.dex", tmp_path / name)
    upstream.diff_dex([tmp_path])
    old_files, diffs, applied = (read_all([tmp_path, moved], name)
                                 for name in ("old.dex", "diff", "applied.dex"))
    assert rebuild_on_device(direct, publisher, tmp_path, old_files, diffs,
                             map(compute_md5, applied)) == applied
    bundle = publisher.pack(tmp_path / "base.apk", None, 1, "--tinker", tmp_path / "patch.apk",
                            "--force")
    (tinker_pb,) = wire.generate_modules("tinker")
    recipe = tinker_pb.TinkerRecipe.FromString(
        wire.split_bundle(bundle.read_bytes())[0].patch.recipe)
    assert [entry.same_indices for file in recipe.files for entry in file.entries] == [True, False]


def encode_leb128(value):
    """Encodes a non-negative `value` so that it is valid both as uleb128 and as sleb128."""
    return bytes([value]) if value < 64 else bytes([value & 0x7F | 0x80]) + encode_leb128(
        value >> 7)


def build_keep_all_diff(old):
    """Returns a diff that no builder would produce: it shifts every index, deletes a referenced
    string, and keeps all other items."""
    (strings,) = struct.unpack_from("<I", old, 56)

    def encode_chunk(deleted, added, item):
        return b"".join([encode_leb128(len(deleted)), *map(encode_leb128, deleted), encode_leb128(
            added), b"\0", b"\1" * (added - 1), encode_leb128(0), item * added])

    # Every section gets the same generous capacity.
    capacity = 2 * len(old) & ~3
    offsets = [112 + capacity * section for section in range(17)]
    header = struct.pack("<6sH19I", b"DXDIFF", 2, 112 + 17 * capacity, 104, *offsets)
    return b"".join([header, hashlib.sha1(old[32:]).digest(), encode_chunk(
        [strings - 20], 400, b"\1 \0"), encode_chunk([], 50, bytes(4)), bytes(3 * 13)])


def test_edge_cases_that_a_builder_avoids(direct, publisher, upstream, directories, tmp_path):
    old_files = read_all(map(directories.get, (PAIRS[0], JUMBO, HIGH_TYPES)), "old.dex")
    diffs = list(map(build_keep_all_diff, old_files))
    cases = [tmp_path / str(number) for number in range(len(diffs))]
    for case, old, diff in zip(cases, old_files, diffs):
        case.mkdir()
        (case / "old.dex").write_bytes(old)
        (case / "diff").write_bytes(diff)
    upstream.diff_dex(cases)
    md5s = list(map(compute_md5, read_all(cases, "applied.dex")))
    assert list(map(compute_md5,
                    rebuild_on_device(direct, publisher, tmp_path, old_files, diffs, md5s))) == md5s


def test_corruption_is_reported(directories, tmp_path):
    """Corrupts the diff or the old dex. The sanitizers also detect out-of-bounds accesses."""
    generator = random.Random(5)
    base = sample.read_entries(OLD.write(tmp_path / "base.apk"))
    for _ in range(60):
        old, diff = ((directories[PAIRS[0]] / name).read_bytes() for name in ("old.dex", "diff"))
        files = [bytearray(old), bytearray(diff)]
        target = generator.choice(files)
        for _ in range(4):
            target[int(len(target) * generator.random() ** 2)] ^= 1 << generator.randrange(8)
        patch = write_patch(tmp_path, ["0.dex"], files[:1], files[1:], ["0" * 32])
        apk = sample.write_entries(tmp_path / "base.apk", base | {"0.dex": files[0]})
        packed = run(get_program_path("patchctl"), "pack", "--unsigned", "--number", 1, "--force",
                     "--base", apk, "--tinker", patch, "-o", tmp_path / "bundle", check=False)
        assert packed.returncode == 1 and "cannot rebuild 0.dex" in packed.stderr


def test_the_pairs_reach_the_limits(directories):
    """Code in a diff is copied verbatim, so this checks how much code remains to be rewritten."""
    def read_counts(pair, name):
        return struct.unpack_from("<I4xI", (directories[pair] / name).read_bytes(), 56)

    assert read_counts(JUMBO, "old.dex")[0] > 0xFFFF
    assert read_counts(HIGH_TYPES, "old.dex")[1] > 0x8000
    plain_size = (directories[PAIRS[0]] / "new.dex").stat().st_size
    for pair in (JUMBO, HIGH_TYPES, PAIRS[0]):
        assert (directories[pair] / "diff").stat().st_size < plain_size * 2 / 3


@pytest.fixture(scope="module")
def recorded_old_files(upstream, tmp_path_factory):
    root = tmp_path_factory.mktemp("recorded")
    return read_all(dex_pairs.assemble(upstream, RECORDED_PAIRS, root, api=28), "old.dex")


@pytest.mark.parametrize("signed_command", ["sorted", "merged"])
def test_version_3(direct, publisher, recorded_old_files, signed_command, tmp_path):
    recorded = dict(line.split()[::-1] for line in (RECORDED / "md5sums").read_text().splitlines())
    md5s = [recorded[f"{pair.seed}-{signed_command}.dex"] for pair in RECORDED_PAIRS]
    diffs = [(RECORDED / f"{pair.seed}.dxdiff").read_bytes() for pair in RECORDED_PAIRS]
    files = rebuild_on_device(direct, publisher, tmp_path, recorded_old_files, diffs, md5s)
    assert list(map(compute_md5, files)) == md5s
