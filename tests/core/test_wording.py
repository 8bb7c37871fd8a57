import numpy as np

from metacost_nb.core.wording import support


def test_the_last_bit_of_a_weight_does_not_change_how_it_reads():
    for weight in np.nextafter(0.875, [0, 1]):
        assert support(np.array([weight]), ["a"]) == "0.88 rows: a 0.88"
