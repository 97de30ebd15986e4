"""Fetching memory into the cache while a matrix product keeps the CPU busy.

A tape is larger than the cache. A loop that only reads it would wait for most of its time, and a
burst of requests would wait just as long, so products ask for one line on each turn.
"""

from .arrays import Array
from .loops import Variable
from .program import current
from .values import Value, minimum

_LINE = 64  # bytes


def prefetch(array: Array) -> None:
    """Have the products that follow fetch the memory from an array's first element to its last."""
    program = current.get()
    start = Value("ptr", False, [array.pointer]).to("i64", "ptrtoint")
    last = sum((size - 1) * step for size, step in zip(array.shape, array.strides, strict=True))
    program.upcoming = program.upcoming or (Variable(start), Variable(start))
    for variable, address in zip(program.upcoming, (start, start + 4 * last), strict=True):
        variable.value = address


def fetch_a_line() -> None:
    program = current.get()
    if program.upcoming:
        address, last = program.upcoming
        pointer = "ptr", address.value.to("ptr", "inttoptr").names[0]
        hints = ("i32", 0), ("i32", 2), ("i32", 1)  # to be read, into the second level, as data
        program.lines.append(program.call("void", "prefetch.p0", pointer, *hints))
        address.value = minimum(address.value + _LINE, last.value)
