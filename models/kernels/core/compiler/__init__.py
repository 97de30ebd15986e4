"""Turns a Python function over arrays into vector machine code. See docs/kernels.md."""

from .arrays import Array, Block, aligned, blocks, cells, empty, indices, require_equal
from .calls import recording
from .kernel import Batch, Constant, Part, Series, Sum, kernel
from .loops import Span, Variable, chunks, leftovers, loop, spans, when
from .machine import LANES, REGISTERS
from .prefetch import fetch_a_line, prefetch
from .values import ZERO, Index, Value, maximum, minimum, where

__all__ = [
    "LANES",
    "REGISTERS",
    "ZERO",
    "Array",
    "Batch",
    "Block",
    "Constant",
    "Index",
    "Part",
    "Series",
    "Span",
    "Sum",
    "Value",
    "Variable",
    "aligned",
    "blocks",
    "cells",
    "chunks",
    "empty",
    "fetch_a_line",
    "indices",
    "kernel",
    "leftovers",
    "loop",
    "maximum",
    "minimum",
    "prefetch",
    "recording",
    "require_equal",
    "spans",
    "when",
    "where",
]
