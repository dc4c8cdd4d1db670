"""The special functions on a million everyday arguments."""

from functools import partial
from itertools import product

import numpy as np
import scipy.special
import torch

import rawt

from ..harness import Race

NORMAL, UNIT, POSITIVE = (-4, 4), (0, 1), (0, 30)
RANGES = {
    **dict.fromkeys("erf erfc erfcx ndtr log_ndtr expit log_expit".split(), (NORMAL,)),
    **dict.fromkeys("erfinv ndtri logit entr".split(), (UNIT,)),
    **dict.fromkeys(
        "xlogy xlog1py rel_entr".split(),
        (
            UNIT,
            UNIT,
        ),
    ),
    **dict.fromkeys("gamma gammaln digamma i0 i0e i1 i1e".split(), (POSITIVE,)),
    **dict.fromkeys(
        "betaln gammainc gammaincc".split(),
        (
            POSITIVE,
            POSITIVE,
        ),
    ),
    "betainc": [POSITIVE, POSITIVE, UNIT],
}
CALLS = [
    *RANGES.items(),
    *[("polygamma", [n, POSITIVE]) for n in (1, 2)],
    ("gammainc", [2.5, (0, 8)]),
    ("betainc", [5.0, 0.5, UNIT]),
]
IN_TORCH = {"log_expit": torch.nn.functional.logsigmoid} | {
    name: getattr(torch.special, name, None) for name in RANGES.keys() - {"log_expit"}
}
IN_TORCH["polygamma"] = torch.special.polygamma


def operand(rng, given, dtype, backend):
    if type(given) is int:
        return given
    x = np.asarray(rng.uniform(*given, 10**6) if type(given) is tuple else given, dtype)
    return x if backend == "numpy" else torch.from_numpy(x)


def races(backend):
    rng, peer_name = np.random.default_rng(0), "SciPy" if backend == "numpy" else "PyTorch"
    for dtype, (name, ranges) in product(("float32", "float64"), CALLS):
        if peer := getattr(scipy.special, name) if backend == "numpy" else IN_TORCH[name]:
            arrays = [operand(rng, x, dtype, backend) for x in ranges]
            calls = (partial(f, *arrays) for f in (getattr(rawt.special, name), peer))
            numbers = "".join(f" {x}" for x in ranges if type(x) is not tuple)
            tolerance = None if name == "polygamma" else 1e-3  # SciPy's always gives float64
            yield Race(f"{name}{numbers}, {dtype}", peer_name, *calls, tolerance)
