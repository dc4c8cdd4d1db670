"""Ops in which each cell depends on the same cell of the operands, and so can be fused."""
