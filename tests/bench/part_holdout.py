"""The held-out pairs, which the codecs were not tuned on."""
import compare
import pairs


def run(bench):
    return compare.measure_pairs(bench, "holdout", map(pairs.get_pair, pairs.HOLDOUT))
