import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.table.repeats import median_count


@given(st.lists(st.sampled_from([1, 1, 1, 2, 2, 3, 9]), min_size=1), st.sampled_from([0, 58]))
def test_the_median_count_is_exact_even_if_all_hashes_share_a_bucket(counts, shift):
    hashes = (np.arange(len(counts), dtype=np.uint64) << np.uint64(shift)).repeat(counts)
    assert median_count(hashes) == np.median(np.unique(hashes, return_counts=True)[1])
