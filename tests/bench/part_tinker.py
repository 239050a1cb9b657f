"""Tinker's own patches of the corpus: installed by patchd, and by Tinker."""
import measure
import pairs
import part_sources
import peers
from report import create_table, format_mib, format_ms, format_number, print_progress


def run(bench):
    rows = []
    for pair in map(pairs.get_pair, pairs.CORPUS):
        if "dex" not in pair.changes or not bench.with_peers:
            continue
        print_progress(f"{pair.name} --tinker")
        base, options, check = part_sources.prepare_tinker(bench, pair)
        pushed = measure.time_push(bench, base, measure.time_pack(bench, base, *options, runs=1))
        check(pushed.files)
        stage = peers.build_tinker_patch(bench, pair).time_dex_stage()
        rows.append({"pair": pair.name, "push to staged, ms": format_ms(pushed.seconds),
                     "Tinker warm, ms": format_ms(stage.warm_seconds),
                     "warm / push": format_number(stage.warm_seconds / pushed.seconds),
                     "Tinker cold, ms": format_ms(stage.cold_seconds),
                     "cold / push": format_number(stage.cold_seconds / pushed.seconds),
                     "peak, MiB": format_mib(pushed.peak),
                     "of Tinker's": format_number(pushed.peak / stage.cold_peak_bytes)})
    return [create_table("tinker", rows)] if rows else []
