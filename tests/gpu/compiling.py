"""Compiling the kernels for a GPU that is not here."""

import torch
import triton
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type


def compiled(kernel, target, *arguments, **options):
    """What a launch with these arguments would run on `target`."""
    signature, constants, hints = {}, {}, {}
    for index, (parameter, value) in enumerate(zip(kernel.params, arguments, strict=True)):
        if parameter.is_constexpr or value is None:
            signature[parameter.name], constants[parameter.name] = "constexpr", value
        elif isinstance(value, tuple):
            signature[parameter.name] = tuple(map(mangle_type, value))
            hints |= {(index, each): [["tt.divisibility", 16]] for each in range(len(value))}
        else:
            signature[parameter.name] = mangle_type(value)
            if torch.is_tensor(value) and not parameter.do_not_specialize_on_alignment:
                hints[index,] = [["tt.divisibility", 16]]
    return triton.compile(ASTSource(kernel, signature, constants, hints), target, options)
