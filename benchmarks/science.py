"""The statistics and solvers on everyday inputs, against each library's own way."""

from . import large_calls
from .large_cases import science_rows


def science(backend, rounds):
    """These rows are part of the sweep too, which prints only those that are slow."""
    if backend not in ("numpy", "torch"):
        return
    for case in science_rows(2**20):
        yield large_calls.timed(*next(large_calls.races(backend, case, "float32")), rounds)
