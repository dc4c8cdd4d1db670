"""Each primitive's derivative, by family. Importing a file adds its rules to the table."""

from rawt._program.derivatives.rules import (  # noqa: F401
    elementwise,
    factorisations,
    fourier,
    moves,
    networks,
    products,
    reductions,
)
from rawt._program.derivatives.rules.table import REWRITES, RULES, Flow, Rule, rule_of

__all__ = ["REWRITES", "RULES", "Flow", "Rule", "rule_of"]
