"""Derivatives of programs. `rules/` has each primitive's one rule, which serves both modes."""
