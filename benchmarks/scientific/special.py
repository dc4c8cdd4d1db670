"""The special functions on a million everyday arguments."""

from functools import partial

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


def races(backend, calls=CALLS):
    rng = np.random.default_rng(0)
    for dtype in ("float32", "float64"):
        for name, ranges in calls:
            arrays = [
                rng.uniform(*x, 10**6).astype(dtype) if type(x) is tuple else x for x in ranges
            ]
            numbers = "".join(f" {x}" for x in ranges if type(x) is not tuple)
            peer = getattr(scipy.special, name) if backend == "numpy" else IN_TORCH[name]
            if backend == "torch":
                arrays = [
                    x if type(x) is int else torch.asarray(np.asarray(x, dtype)) for x in arrays
                ]
            if peer:
                ours = partial(getattr(rawt.special, name), *arrays)
                peer_name = "SciPy" if backend == "numpy" else "PyTorch"
                yield Race(
                    f"{name}{numbers}, {dtype}", peer_name, ours, partial(peer, *arrays), 1e-3
                )
