"""Each GPU operator beside its reference, on random inputs of a given size."""

import torch

from flapbench.models.kernels.gru import gpu as gru
from flapbench.models.kernels.gru import reference as gru_reference


def gru_layer(batch, steps, inputs, width):
    def call(module, x, state, weights):
        states, last = module.gru_layer(x, state, weights * width**-0.5, True)
        return states + last[:, None]

    shapes = (batch, steps, inputs), (batch, width), (3, width + 2 + inputs, width)
    return call, gru, gru_reference, shapes


def output_and_gradients(call, module, tensors):
    tensors = [each.clone().requires_grad_() for each in tensors]
    output = call(module, *tensors)
    weights = torch.arange(output.numel(), device=output.device).view(output.shape) % 7 - 3
    return output, *torch.autograd.grad((output * weights).sum(), tensors)


def assert_matches_reference(case, device):
    call, kernel, reference, shapes = case
    torch.manual_seed(0)
    tensors = [torch.randn(shape).to(device) for shape in shapes]
    found = output_and_gradients(call, kernel, tensors)
    expected = output_and_gradients(call, reference, [each.double() for each in tensors])
    for index, (ours, truth) in enumerate(zip(found, expected, strict=True)):
        assert (ours - truth).abs().max() <= 1e-6 + 3e-5 * truth.abs().max(), index


# Odd sizes, small enough for Triton's interpreter.
TINY = [gru_layer(2, 4, 3, 19), gru_layer(1, 1, 1, 2)]

if __name__ == "__main__":
    for each in TINY:
        assert_matches_reference(each, "cpu")
