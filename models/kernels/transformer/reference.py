"""The post-norm GELU encoder layer in stock torch."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def encoder_layer(
    x: Tensor, heads: int, drop: Callable[[Tensor], Tensor], *parameters: Tensor
) -> Tensor:
    """The parameters are six weights, each followed by its bias."""
    qkv, merge, expand, contract, norm1, norm2 = zip(parameters[::2], parameters[1::2], strict=True)
    q, k, v = F.linear(x, *qkv).unflatten(2, (3, heads, -1)).unbind(2)
    weights = (torch.einsum("sqhd,skhd->hksq", q, k) / q.shape[3] ** 0.5).softmax(1)
    context = torch.einsum("hksq,skhd->sqhd", drop(weights), v).flatten(2)
    x = F.layer_norm(x + drop(F.linear(context, *merge)), x.shape[2:], *norm1)
    hidden = drop(F.gelu(F.linear(x, *expand)))
    return F.layer_norm(x + drop(F.linear(hidden, *contract)), x.shape[2:], *norm2)
