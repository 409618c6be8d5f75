"""Speed and memory, as `benchmark` measures them."""
