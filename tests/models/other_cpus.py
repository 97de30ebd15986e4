"""Runs each family of kernels as compiled for the oldest CPU of this machine's architecture.

The first is also compiled for other systems. With `--emit` all are, which takes much longer.
"""

import re
import sys

import llvmlite.binding as llvm

SYSTEMS = [
    ("arm64-apple-darwin", "apple-m1"),
    ("aarch64-unknown-linux-gnu", "generic"),
    ("x86_64-pc-windows-msvc", "haswell"),
]


def library_calls(program):
    """Of the code for each system. The library might not be found there."""
    from flapbench.models.kernels.core.compiler import machine

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    for triple, cpu in SYSTEMS:
        target = llvm.Target.from_triple(triple).create_target_machine(cpu, jit=True)
        assembly = target.emit_assembly(machine.optimised(program, target))
        yield from re.findall(r"^\s*(?:callq?|bl|blr)\s.*", assembly, re.MULTILINE)


def main():
    llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: "generic", llvm.FeatureMap

    from flapbench.models import Shape
    from flapbench.models.kernels.core.compiler import LANES, machine
    from tests.benchmark.test_replayed_steps import test_a_built_in_model_learns_the_same_either_way
    from tests.models.test_oracles import assert_matches_its_twin

    programs, load = [], machine.load
    machine.load = lambda program: programs.append(program) or load(program)
    assert LANES == 8
    for name in "seq2seq", "tcn", "timesnet", "patchtst", "dlinear":
        assert_matches_its_twin(name, Shape(37, 3, 5, 4), batch=5)
    for program in programs if "--emit" in sys.argv else programs[:1]:
        assert not [*library_calls(program)]
    test_a_built_in_model_learns_the_same_either_way("bcs-gru")  # the kernels of a replay


if __name__ == "__main__":
    main()
