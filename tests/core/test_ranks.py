import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.core.lanes import MISSING, RISES, ROW_SHIFT
from metacost_nb.core.ranks import Ranks
from metacost_nb.core.schema import Schema
from tests.support import examples

NEIGHBOURS = [0.0, -0.0, 5e-324, -5e-324, 1.0, 1 + 2**-52, 1 + 2**-51, -1.0, -1 - 2**-52, np.nan]


@examples(5)
@given(st.lists(st.floats(allow_infinity=False) | st.sampled_from(NEIGHBOURS), min_size=1))
def test_a_lane_is_the_stable_order_with_its_rises_and_gaps(cells):
    column = np.array(cells)
    [lane] = Ranks(column[:, None], Schema(("x",), (None,), False)).lanes
    order = np.argsort(column, kind="stable")
    values = np.nan_to_num(column[order], nan=np.inf)
    assert (lane >> ROW_SHIFT).tolist() == order.tolist()
    assert (lane & RISES != 0).tolist() == [True, *(values[1:] > values[:-1])]
    assert (lane & MISSING != 0).tolist() == np.isnan(column[order]).tolist()
