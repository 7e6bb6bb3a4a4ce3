"""The kernels for NumPy arrays, compiled by Numba."""
