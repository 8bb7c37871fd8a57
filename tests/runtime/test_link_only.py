import numba
import pytest

from metacost_nb.runtime import compiler
from metacost_nb.runtime.jit import helper


@helper
def _doubled(x):
    return 2 * x


@helper
def _odd(x):
    return _doubled(x) + 1


@pytest.mark.compiled
def test_a_helper_has_machine_code_only_in_its_caller():
    assert numba.njit(lambda x: _odd(x))(20) == 41
    for function in _doubled, _odd:
        [result] = compiler._helper_dispatcher(function, compiler.Mode.QUICK).overloads.values()
        assert result.library.get_pointer_to_function(result.fndesc.mangled_name) == 0
