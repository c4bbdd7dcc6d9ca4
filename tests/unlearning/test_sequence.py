import pytest

from benchmarks.forgetting.sequence import in_turn
from benchmarks.harness import FASHION_MNIST


@pytest.mark.slow
@pytest.mark.skipif(not FASHION_MNIST.is_dir(), reason="Fashion-MNIST is not installed")
def test_forty_requests_in_a_row_leave_accuracy_within_two_points_of_a_retrain():
    accuracies, retrain, _ = in_turn()
    assert abs(accuracies[-1] - retrain) <= 0.02
