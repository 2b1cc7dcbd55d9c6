"""How every kernel is compiled: cached on disk, and free of the GIL so threads run in parallel."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import intrinsic, register_jitable

from clasm.base import literals
from clasm.base.kernel_cache import KeyedCache, compute_source_key

OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

for _name in ("literal_of", "item_of", "value_of", "negated", "item_count", "literal_count"):
    register_jitable(no_cfunc_wrapper=True, _nrt=False)(getattr(literals, _name))


@cache
def _warn_about_cache() -> None:
    logging.getLogger("clasm").warning(
        "Compiling afresh, which is slow. Set NUMBA_CACHE_DIR to a writable directory to keep it."
    )


def _compile_kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Return the dispatcher of `function` with numba's `options`, cached on disk if possible."""
    dispatcher = numba.njit(**OPTIONS | options)(function)
    try:
        dispatcher._cache = KeyedCache(function)  # in place of the one that `cache=True` sets
    except RuntimeError:  # numba found no writable directory
        _warn_about_cache()
    return dispatcher


def is_cached(function: Any) -> bool:
    """Return whether the kernel `function` is on disk in some form, or can never be."""
    directory = function.stats.cache_path
    pattern = f"*.{function.__name__}-*.{compute_source_key()}.nbi"
    return not directory or any(Path(directory).glob(pattern))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, _compile_kernel(function))


def lean_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its bundles' arrays."""
    return cast(Function, _compile_kernel(function, _nrt=False))


def part[Function: Callable[..., Any]](function: Function) -> Function:
    """A lean kernel that only kernels call. It compiles faster, and its bundles cost nothing."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**OPTIONS | options)(function))


def float_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose float arithmetic may be reordered, which lets its sums vectorise."""
    return cast(Function, _compile_kernel(function, fastmath=True))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper for the inner loops of kernels, where a call would cost more than its body."""
    return cast(Function, numba.njit(inline="always")(function))


@intrinsic
def popcount(_context: Any, _word: Any) -> Any:
    """The number of set bits in a uint64. For use inside kernels."""
    return numba.int64(numba.uint64), lambda _c, builder, _s, words: builder.ctpop(words[0])


@inlined
def lowest_bit(word: Any) -> int:
    """The place of a uint64's lowest set bit."""
    return popcount(~word & (word - numba.uint64(1)))
