"""Packs and pushes pairs, and tabulates patchd's results with the peers'."""
import statistics

import measure
import peers
from report import create_table, format_mib, format_ms, format_number, print_progress

MEAN, SIZE_RATIO, SPEED_RATIO = "geometric mean", "of the best", "Tinker warm / push"


def measure_sizes(bench, pair, packed):
    """Yields (row, patchd's size / the smallest peer's) for each kind of file."""
    for kind, changes in pair.changes.items():
        patchd_size = packed.description["payload"][kind]
        row = {"pair": pair.name, "files": kind,
               "changed, MiB": format_mib(sum(len(new) for _, new in changes.values())),
               "patchd": format_number(patchd_size)}
        if not bench.with_peers:
            yield row, None
            continue
        peer_sizes = {"Tinker": peers.build_tinker_patch(bench, pair).size(kind),
                      **peers.measure_diff_sizes(bench, pair, kind)}
        # Tinker's builder leaves out a dex whose classes are the same.
        peer_sizes = {peer: size for peer, size in peer_sizes.items() if size}
        ratio = patchd_size / min(peer_sizes.values())
        row[SIZE_RATIO] = format_number(ratio)
        yield row | {peer: format_number(size) for peer, size in peer_sizes.items()}, ratio


def measure_performance(bench, pair, packed):
    """Returns {topic: row} for the pack, speed and memory tables."""
    pushed = measure.time_push(bench, pair.old, packed)
    measure.check_against_fixed(pair, pushed.files)
    floor = measure.measure_floor(bench, pair, pushed.files)
    framing = packed.size - sum(packed.description["payload"].values())
    pack = {"files staged": str(len(pushed.files)), "bundle, bytes": format_number(packed.size),
            "of which framing": format_number(framing), "pack, ms": format_ms(packed.seconds)}
    speed = {"push to staged, ms": format_ms(pushed.seconds), "floor, ms": format_ms(floor),
             "push / floor": format_number(pushed.seconds / floor)}
    memory = {
        "peak, MiB": format_mib(pushed.peak),
        "bound, MiB": format_mib(measure.get_memory_bound(pair)),
    }
    if bench.with_peers:
        tinker = peers.build_tinker_patch(bench, pair)
        pack |= {"Tinker's builder, ms": format_ms(tinker.build_seconds),
                 "Tinker / pack": format_number(tinker.build_seconds / packed.seconds)}
        if tinker.size("dex"):
            stage = tinker.time_dex_stage()
            speed |= {"Tinker cold, ms": format_ms(stage.cold_seconds),
                      "Tinker warm, ms": format_ms(stage.warm_seconds),
                      SPEED_RATIO: format_number(stage.warm_seconds / pushed.seconds)}
            memory["Tinker cold, MiB"] = format_mib(stage.cold_peak_bytes)
    return {"pack": pack, "speed": speed, "memory": memory}


def measure_pairs(bench, key, pairs):
    rows, dex_ratios = {"size": [], "pack": [], "speed": [], "memory": []}, []
    for pair in pairs:
        print_progress(pair.name)
        packed = measure.time_pack(bench, pair.old, "--fixed", pair.new)
        for topic, row in measure_performance(bench, pair, packed).items():
            rows[topic].append({"pair": pair.name} | row)
        for row, ratio in measure_sizes(bench, pair, packed):
            rows["size"].append(row)
            if ratio and row["files"] == "dex":
                dex_ratios.append(ratio)
    if len(dex_ratios) > 1:
        rows["size"].append({"pair": MEAN, "files": "dex",
                             SIZE_RATIO: format_number(statistics.geometric_mean(dex_ratios))})
    return [create_table(f"{key}-{topic}", each) for topic, each in rows.items()]
