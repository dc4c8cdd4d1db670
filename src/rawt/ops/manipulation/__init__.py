"""Ops that rearrange cells."""
