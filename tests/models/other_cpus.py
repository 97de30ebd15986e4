"""Runs each family of kernels as compiled for the oldest CPU of this machine's architecture."""

import re

import llvmlite.binding as llvm


def main():
    llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: "generic", llvm.FeatureMap

    from flapbench.models import Shape
    from flapbench.models.kernels.core.compiler import LANES
    from tests.models.test_oracles import assert_matches_its_twin

    def emit_object(target, module):
        # A call into a library might not be found on another system.
        assert not re.search(r"^\s*(callq?|bl|blr)\s", target.emit_assembly(module.clone()), re.M)
        return original(target, module)

    original, llvm.TargetMachine.emit_object = llvm.TargetMachine.emit_object, emit_object
    assert LANES == 8
    for name in "seq2seq", "tcn", "timesnet", "patchtst", "dlinear":
        assert_matches_its_twin(name, Shape(37, 3, 5, 4), batch=5)


if __name__ == "__main__":
    main()
