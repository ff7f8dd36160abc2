"""Decorators that compile and cache numba kernels.

A process that compiles an entry point links it to separately optimised copies of its callees, whose
summation order differs from that of the copies in the cache. So a subprocess compiles, and every
process that computes results loads the cache.
"""

import gc
import hashlib
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

njit: Any = numba.njit  # Its type hints omit some options.

# A literal 0 or a signed block index would make numba compile a second signature of the callee.
ZERO: Any = np.intp(0)
to_unsigned: Any = np.uint32
to_signed: Any = np.intp

_OPTIONS: dict[str, Any] = {
    # Sums may be reordered for SIMD, but NaN and infinity keep their IEEE semantics.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_rewrites": True,
    "no_cfunc_wrapper": True,
    # Kernels do not allocate, and reference counting would cost more than their short loops.
    "_nrt": False,
}


_COMPILER_SCRIPT = f"from {__name__} import compile_requested_signature as main; main()"


class _CacheMissError(Exception):
    """An entry point is about to be compiled in this process."""


class _CacheMissListener(event.Listener):
    """Interrupts the compilation of `dispatcher`, which starts only after a cache miss."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] is self.dispatcher:
            raise _CacheMissError

    def on_end(self, event: Any) -> None:
        """Do nothing; the base class requires this method."""


def _compute_source_digest() -> str:
    kernel_directory = Path(__file__).parent
    files = [*sorted(kernel_directory.glob("*.py")), kernel_directory.parent / "penalties.py"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def compile_force_inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that LLVM always inlines, so inner loops do not pass whole tuples."""
    return cast(Function, njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def compile_ir_inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a function into its only caller's numba IR, so its callees are not recompiled."""
    return cast(Function, njit(inline="always", **_OPTIONS)(function))


def compile_requested_signature() -> None:
    """Compile the pickled (module, function name, signature) on standard input into the cache."""
    gc.disable()  # It otherwise takes a tenth of the compile time.
    module_name, function_name, signature = pickle.load(sys.stdin.buffer)
    dispatcher = getattr(import_module(module_name), function_name)
    type(dispatcher).compile(dispatcher, signature)


def _load_or_compile(dispatcher: Any, signature: Any) -> Any:
    """Load `signature` from the cache, after compiling it in a subprocess if it is missing."""
    try:
        with event.install_listener("numba:compile", _CacheMissListener(dispatcher)):
            return type(dispatcher).compile(dispatcher, signature)
    except _CacheMissError:
        function = dispatcher.py_func
    process = subprocess.run(
        [sys.executable, "-P", "-c", _COMPILER_SCRIPT],
        input=pickle.dumps((function.__module__, function.__name__, signature)),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        capture_output=True,
        check=False,
    )
    # This raises any error in the kernel's source, with numba's own message.
    compiled_function = type(dispatcher).compile(dispatcher, signature)
    if process.returncode:
        warnings.warn(
            f"The subprocess that compiles {function.__name__} exited with status "
            f"{process.returncode}, so this process compiled it. Its results may differ from those "
            f"of later runs by rounding.\n{process.stderr.decode(errors='replace')}",
            RuntimeWarning,
            stacklevel=1,
        )
    return compiled_function


def compile_entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it with all that it calls.

    Numba checks only the function's own file for changes, so the cache is named after the source
    of every kernel. Each entry point is called with one signature, so processes that compile at
    the same time write the same files, which numba replaces atomically.
    """
    function.__qualname__ += f"_{_compute_source_digest()}"
    options = _OPTIONS | {"nogil": True}
    try:
        dispatcher = njit(cache=True, **options)(function)
    except RuntimeError:
        warnings.warn(
            "Neither the package nor the user's cache directory is writable, so every process "
            "compiles the solver again. Set NUMBA_CACHE_DIR to a writable directory.",
            RuntimeWarning,
            stacklevel=1,
        )
        return cast(Function, njit(**options)(function))
    dispatcher.compile = partial(_load_or_compile, dispatcher)
    return cast(Function, dispatcher)
