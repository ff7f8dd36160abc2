"""The compiled path solver. Kernels do not allocate: `state` preallocates their buffers."""
