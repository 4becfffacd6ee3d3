"""When freed memory is kept for the next pass, and when it goes back to the system."""

import ctypes
import gc
import math
import mmap
import platform
from collections.abc import Sequence

import pyarrow
import torch

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # As glibc's mallopt numbers them.
_LARGEST_REUSED = 32 * 2**20


def reuse_memory() -> None:
    """Have glibc keep freed blocks, or each product may land in pages that the system must clear.

    These are the limits that glibc reaches by itself, but only once it has freed so large a block.
    """
    if _has_glibc():
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, _LARGEST_REUSED)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)


def zeros_apart(shape: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """Zeros in pages of their own. In the heap, caches of many sizes leave gaps that add up."""
    size = math.prod(shape) * like.element_size()
    if like.device.type != "cpu" or not size:
        return like.new_zeros(shape)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    return torch.frombuffer(pages, dtype=like.dtype).view(*shape)


def return_pages() -> None:
    """Give the system the pages of freed weights and caches, which glibc would keep."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def free_memory() -> None:
    gc.collect()
    return_pages()
    pyarrow.default_memory_pool().release_unused()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
