import numpy as np

from metacost_nb.common.wording import support


def test_the_last_bit_of_a_weight_does_not_change_how_it_reads():
    for weight in np.nextafter(0.875, [0, 1]):
        assert support(np.array([weight]), ["a"]) == "0.88 rows: a 0.88"


def test_classes_that_tie_but_for_the_last_bit_keep_their_order():
    assert support(np.array([0.3, 0.1 + 0.2]), ["a", "b"]) == "0.6 rows: a 0.3, b 0.3"
