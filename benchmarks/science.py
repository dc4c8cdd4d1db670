"""The statistics and solvers on everyday inputs, against each library's own way."""

from tests.cases.table import Data

from . import large_calls
from .large_cases import row_of, science_rows

SPECIAL = {"erfc": (-3, 3), "erfinv": (-0.99, 0.99), "lgamma": (0, 30), "digamma": (0, 30)}


def science(backend, rounds):
    """These rows are part of the sweep too, which prints only those that are slow."""
    if backend not in ("numpy", "torch"):
        return
    special = [
        row_of(name, Data(2**20, low=low, high=high)) for name, (low, high) in SPECIAL.items()
    ]
    for case in (*science_rows(2**20), *special):
        yield large_calls.timed(*next(large_calls.races(backend, case, "float32")), rounds)
