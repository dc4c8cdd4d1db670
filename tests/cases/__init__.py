"""The case tables, one for each family of ops. Most of the suite is driven by them."""

import pytest

from . import (
    arranging,
    creation,
    elementwise,
    linear_algebra,
    networks,
    reductions,
    statistics,
    windows,
)

FAMILIES = (
    arranging,
    creation,
    elementwise,
    linear_algebra,
    networks,
    reductions,
    statistics,
    windows,
)
CASES = [case for family in FAMILIES for case in family.CASES]
ONLY_OPS = set()  # those of `--op`, which spares `keep` the other rows


def each_case(keep=lambda case: True, once_per_op=False):
    chosen = [case for case in CASES if (not ONLY_OPS or case.op in ONLY_OPS) and keep(case)]
    if once_per_op:
        chosen = list({case.op: case for case in reversed(chosen)}.values())
    return pytest.mark.parametrize("case", chosen, ids=[case.op for case in chosen])
