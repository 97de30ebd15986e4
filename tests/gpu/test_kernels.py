import pytest
import torch

from flapbench.benchmark.training.setup import arithmetic

pytest.importorskip("triton")
from .operators import assert_matches_reference, gru_layer

REAL = [
    (gru_layer, 64, 256, 5, 64),
    (gru_layer, 3, 16, 64, 128),
    (gru_layer, 67, 33, 1, 48),
    (gru_layer, 1, 1, 2, 1),
]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("case", REAL, ids=lambda case: f"{case[0].__name__}{case[1:]}")
def test_outputs_and_gradients_match_the_reference(case):
    with arithmetic("cuda:0", threads=1):
        assert_matches_reference(case[0](*case[1:]), "cuda")
