"""From LLVM's assembly language to a function that Python can call, by way of a cache on disk."""

import ctypes
import hashlib
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from platformdirs import user_cache_path

_TRIPLE, _CPU, _FEATURES = llvm.get_process_triple(), llvm.get_host_cpu_name(), ""
with suppress(RuntimeError):  # where LLVM cannot list them, the CPU's name implies them
    _FEATURES = llvm.get_host_cpu_features().flatten()

LANES = 16 if "+avx512f" in _FEATURES else 8  # floats in a vector
REGISTERS = 32 if "+avx512f" in _FEATURES else 16  # vectors that the CPU can hold

_engines: list[llvm.ExecutionEngine] = []  # each owns the memory of one function


@cache
def load(program: str) -> Callable[[Any, int], None]:
    """The program's function `run`. Calling it releases the GIL."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(_cached(program)))
    engine.finalize_object()
    _engines.append(engine)
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
    return signature(engine.get_function_address("run"))


def _cached(program: str) -> bytes:
    """The name covers all that decides the code, so a file is never stale or for another CPU."""
    key = repr((program, _TRIPLE, _CPU, _FEATURES, llvm.llvm_version_info))
    folder = Path(os.environ.get("FLAPBENCH_KERNEL_CACHE") or user_cache_path("flapbench-kernels"))
    path = folder / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # damaged code would crash
            return stored[32:]
    target = _target()
    code: bytes = target.emit_object(optimised(program, target))
    with suppress(OSError):  # without a writable cache, each process compiles for itself
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / uuid.uuid4().hex
        partial.write_bytes(hashlib.sha256(code).digest() + code)
        partial.replace(path)
    return code


def optimised(program: str, target: llvm.TargetMachine) -> llvm.ModuleRef:
    """Kernels are vectorised and unrolled as written, so the lowest level is enough."""
    module = llvm.parse_assembly(program)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    builder = llvm.create_pass_builder(target, options)
    builder.getModulePassManager().run(module, builder)
    return module


def _target() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(_TRIPLE).create_target_machine(_CPU, _FEATURES, jit=True)
