"""The pairs that the codecs were tuned on."""
import compare
import pairs


def run(bench):
    return compare.measure_pairs(bench, "corpus", map(pairs.get_pair, pairs.CORPUS))
