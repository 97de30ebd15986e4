"""Each GPU operator beside its reference, on random inputs of a given size."""

import torch

from flapbench.models.kernels.gru import gpu as gru
from flapbench.models.kernels.gru import reference as gru_reference
from flapbench.models.kernels.seq2seq import Encoded, Weights
from flapbench.models.kernels.seq2seq import gpu as seq2seq
from flapbench.models.kernels.seq2seq import reference as seq2seq_reference
from flapbench.models.kernels.tcn import gpu as tcn
from flapbench.models.kernels.tcn import reference as tcn_reference
from flapbench.models.kernels.timesnet import Convolution
from flapbench.models.kernels.timesnet import gpu as timesnet
from flapbench.models.kernels.timesnet import reference as timesnet_reference
from flapbench.models.kernels.transformer import gpu as transformer
from flapbench.models.kernels.transformer import reference as transformer_reference


def gru_layer(batch, steps, inputs, width):
    def call(module, x, state, weights):
        states, last = module.gru_layer(x, state, weights * width**-0.5, True)
        return states + last[:, None]

    shapes = (batch, steps, inputs), (batch, width), (3, width + 2 + inputs, width)
    return call, gru, gru_reference, shapes


def decoder(batch, history, horizon, outputs, width):
    def call(module, *tensors):
        weights = Weights(*(each * width**-0.5 for each in tensors[4:]))
        return module.decode(Encoded(*tensors[:4]), weights, horizon)

    row = 2 * width + 2 + outputs
    encoded = (batch, history, 2), (batch, history, width), (batch, width), (batch, outputs)
    attention = (2, width), (width, width), (width + 1, width), (1, width)
    shapes = *encoded, *attention, (3, row, width), (row - 1, outputs)
    return call, seq2seq, seq2seq_reference, shapes


def times_block(batch, steps, start, width, hidden, size):
    def call(module, x, first, first_bias, second, second_bias):
        layers = Convolution(first / 8, first_bias), Convolution(second / 8, second_bias)
        return module.times_block(x / 4, *layers, 2, start)

    layers = (hidden, width, size, size), (hidden,), (width, hidden, size, size), (width,)
    return call, timesnet, timesnet_reference, ((batch, steps, width), *layers)


def causal_block(batch, steps, inputs, width, size):
    def call(module, x, *parameters):
        return module.causal_block(x, 0.0 if module is tcn else torch.clone, *parameters)

    first, second = ([(width, each, size), (width,), (width, 1, 1)] for each in (inputs, width))
    shortcut = [(width, inputs, 1), (width,)] * (inputs != width)
    return call, tcn, tcn_reference, ((batch, steps, inputs), *first, *second, *shortcut)


def encoder_layer(sequences, tokens, heads, width, hidden, rate):
    def call(module, x, *parameters):
        parameters = [each * each.shape[-1] ** -0.5 for each in parameters]
        torch.manual_seed(1)
        if module is transformer:
            return module.encoder_layer(x, heads, rate, *parameters)
        sizes = [sequences * tokens * each for each in (heads * tokens, width, hidden, width)]
        masks = iter(
            torch.dropout(torch.ones(sum(sizes), device=x.device), rate, True).split(sizes)
        )
        return module.encoder_layer(x, heads, lambda y: y * next(masks).view(y.shape), *parameters)

    linear = (3 * width, width), (width, width), (hidden, width), (width, hidden)
    shapes = [each for weight in (*linear, (width,), (width,)) for each in (weight, weight[:1])]
    return call, transformer, transformer_reference, ((sequences, tokens, width), *shapes)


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
TINY = [
    gru_layer(2, 3, 3, 5),
    decoder(1, 131, 2, 3, 6),
    times_block(1, 13, 4, 3, 3, 3),
    causal_block(3, 13, 2, 5, 3),
    encoder_layer(4, 5, 2, 6, 11, 0.2),
]

if __name__ == "__main__":
    for each in TINY:
        assert_matches_reference(each, "cpu")
