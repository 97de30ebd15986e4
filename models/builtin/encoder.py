"""The Transformer encoder (Vaswani et al. 2017) that iTransformer and PatchTST share."""

from torch import nn

from ..contract import ModelError, require_positive, require_share
from ..kernels.transformer import EncoderLayer


def encoder(layers: int, width: int, feedforward: int, heads: int, dropout: float) -> nn.Sequential:
    """Post-norm GELU layers from (sequences, tokens, width) to the same shape."""
    require_positive(layers=layers, width=width, feedforward=feedforward, heads=heads)
    if width % heads:
        raise ModelError(f"width must be a multiple of heads ({heads}), not {width}")
    require_share(dropout=dropout)
    return nn.Sequential(*(EncoderLayer(width, feedforward, heads, dropout) for _ in range(layers)))
