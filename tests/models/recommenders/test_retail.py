import pytest

from benchmarks.recommenders import retail


@pytest.mark.slow
@pytest.mark.parametrize("model", retail.MODELS)
def test_the_largest_customer_of_online_retail_leaves_exactly(real_data, model):
    found = retail.erase_largest(model)
    assert found.rows == 7983
    assert found.before != found.after == found.fresh
