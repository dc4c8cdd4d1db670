"""Seeded random tensors."""
