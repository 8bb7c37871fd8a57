import numba
import pytest

from metacost_nb.runtime import compiler
from metacost_nb.runtime.jit import helper, kernel


@helper
def _doubled(x):
    return 2 * x


@helper
def _odd(x):
    return _doubled(x) + _doubled(0) + 1


@kernel
def _sum_of_odds(x):
    return _odd(x) + _odd(3)


@pytest.mark.compiled
def test_a_helper_is_compiled_once_and_has_machine_code_only_in_its_caller(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert _sum_of_odds(20) == 48
    for function in _doubled, _odd:
        [result] = compiler._helper_dispatcher(function, compiler.Mode.QUICK).overloads.values()
        assert result.signature.args == (numba.int64,)
        assert result.library.get_pointer_to_function(result.fndesc.mangled_name) == 0
