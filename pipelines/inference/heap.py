"""Sets the process's allocators for large arrays that come and go. A command that analyses calls this at its start."""

import ctypes
import functools
import gc

import onnxruntime

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
KEPT_BYTES = 1 << 28  # So much may lie free at the top of the heap.
ARENA_BYTES = 416 << 20  # This holds a tile.


@functools.cache
def share_memory() -> None:
    """Makes all threads share one heap and all networks one arena, and keeps both for use again.

    With one for each, a wide field takes a gigabyte more. With fresh pages for each array, it takes a third longer.
    """
    for option, value in {M_ARENA_MAX: 1, M_MMAP_MAX: 0, M_TRIM_THRESHOLD: KEPT_BYTES}.items():
        ctypes.CDLL(None).mallopt(option, value)
    gc.freeze()  # Otherwise every few jobs would stop for 0.1 s, to search the libraries for garbage.
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    onnxruntime.create_and_register_allocator(
        onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT),
        onnxruntime.OrtArenaCfg({"initial_chunk_size_bytes": ARENA_BYTES, "max_dead_bytes_per_chunk": 1 << 20}),
    )
