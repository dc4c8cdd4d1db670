"""The special functions. Other families may use their kernels."""
