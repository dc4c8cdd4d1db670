"""The scientific ops on a million elements, each against SciPy, NumPy or PyTorch."""

from ..harness import run, summary
from . import draws, linalg, programs, special, windows

FAMILIES = {
    "Special functions": special,
    "Distributions": draws,
    "Factorisations and distances": linalg,
    "Windows, running results and losses": windows,
}


def scientific(backend, rounds):
    for name, family in FAMILIES.items() if backend in ("numpy", "torch") else ():
        rows = []
        for race in family.races(backend):
            rows.append(run(race, rounds))
            yield rows[-1]
        yield from summary(name, rows, worst=0)
    yield from programs.others(backend, rounds)
    yield from windows.others(backend, rounds)
