"""An app of growing size, up to 200 MB with 100 MB of dex, all of which changes."""
import random
import zipfile

import measure
from pairs import Pair
from report import create_table, format_mib, format_ms, format_number, print_progress

from support.sample import OLD

ASSETS_PER_DEX, ASSET_SIZE = 180, 100_000


def write_app(path, dex, dex_count, fixed):
    """Copies of one real dex, and assets that do not compress. The fix changes one in ten."""
    OLD.write(path)
    generator = random.Random(1)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=4) as apk:
        for index in range(dex_count):
            apk.writestr(f"classes{index + 3}.dex", dex)
        for index in range(dex_count * ASSETS_PER_DEX):
            asset = generator.randbytes(ASSET_SIZE)
            if fixed and index % 10 == 0:
                asset = asset[:index] + b"fixed" + asset[index:]
            apk.writestr(f"assets/{index}.bin", asset, zipfile.ZIP_STORED)
    return path


def run(bench):
    old, new = max(
        bench.get_pair("u2-depbump").changes["dex"].values(), key=lambda dex: len(dex[1])
    )
    rows = []
    for count in (1, 3, 9):
        print_progress(f"an app with {count} large dex")
        directory = bench.create_directory()
        pair = Pair("large", write_app(directory / "old.apk", old, count, False),
                    write_app(directory / "new.apk", new, count, True))
        packed = measure.time_pack(bench, pair.old, "--fixed", pair.new, runs=1)
        pushed = measure.time_push(bench, pair.old, packed, runs=3)
        measure.check_against_fixed(pair, pushed.files)
        megabytes = pair.new.stat().st_size / 1e6
        floor = measure.measure_floor(bench, pair, pushed.files)
        rows.append(
            {
                "APK, MB": format_number(megabytes),
                "dex, MB": format_number(count * len(new) / 1e6),
                "pack, ms": format_ms(packed.seconds),
                "pack, ms/MB": format_ms(packed.seconds / megabytes),
                "push, ms": format_ms(pushed.seconds),
                "push, ms/MB": format_ms(pushed.seconds / megabytes),
                "push / floor": format_number(pushed.seconds / floor),
                "peak, MiB": format_mib(pushed.peak),
                "bound, MiB": format_mib(measure.get_memory_bound(pair)),
            }
        )
    return [create_table("large", rows)]
