"""Mapping a program over a batch, for `vmap` and Jacobians. A batch axis is always the first."""
