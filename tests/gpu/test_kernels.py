import pytest
import torch

from flapbench.benchmark.training.setup import arithmetic

pytest.importorskip("triton")
from .operators import (
    assert_matches_reference,
    causal_block,
    decoder,
    encoder_layer,
    gru_layer,
    times_block,
)

REAL = [
    (gru_layer, 64, 256, 5, 64),
    (gru_layer, 3, 16, 64, 128),
    (gru_layer, 67, 33, 1, 48),
    (gru_layer, 1, 1, 2, 1),
    (decoder, 64, 256, 32, 3, 64),
    (decoder, 5, 101, 7, 12, 96),
    (decoder, 1, 1, 1, 1, 5),
    (times_block, 64, 288, 0, 16, 16, 5),
    (times_block, 5, 107, 100, 32, 19, 3),
    (times_block, 1, 4, 3, 1, 1, 1),
    (causal_block, 4, 256, 5, 48, 3),
    (causal_block, 7, 13, 64, 64, 5),
    (causal_block, 1, 1, 1, 3, 2),
    (encoder_layer, 320, 32, 4, 32, 64, 0.1),
    (encoder_layer, 64, 5, 4, 64, 128, 0.1),
    (encoder_layer, 7, 37, 3, 12, 19, 0),
    (encoder_layer, 1, 1, 1, 16, 16, 0.5),
]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("case", REAL, ids=lambda case: f"{case[0].__name__}{case[1:]}")
def test_outputs_and_gradients_match_the_reference(case):
    with arithmetic("cuda:0", threads=1):
        assert_matches_reference(case[0](*case[1:]), "cuda")
