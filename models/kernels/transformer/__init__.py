"""The Transformer encoder layer."""

from functools import partial

from torch import Tensor, nn

from ..core.compiler import LANES, recording
from ..core.dispatch import fused_on_cpu, transforming
from . import cpu, reference


class EncoderLayer(nn.TransformerEncoderLayer):
    """Torch's post-norm GELU layer on (sequences, tokens, width), without attention masks."""

    def __init__(self, width: int, feedforward: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, feedforward, dropout, "gelu", batch_first=True)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        if not (fused_on_cpu(x) or transforming()):
            return super().forward(x)
        attention = self.self_attn
        parameters: list[Tensor] = [attention.in_proj_weight, attention.in_proj_bias]
        for part in attention.out_proj, self.linear1, self.linear2, self.norm1, self.norm2:
            parameters += part.weight, part.bias
        rate = float(attention.dropout) if self.training else 0.0
        # The kernel wants a sequence for each lane, and a replay spares the reference its Python.
        few = len(x) < LANES and not self.training and recording.get()
        if few or transforming():  # torch's own attention has no forward-mode derivative
            drop = partial(nn.functional.dropout, p=rate)
            return reference.encoder_layer(x, attention.num_heads, drop, *parameters)
        return cpu.encoder_layer(x, attention.num_heads, rate, *parameters)
