"""What users can store: pickles, hashes and the values of seeds. At a release, record them:

python tests/released_data.py tests/fixtures/stored-VERSION.pickle
"""

import pickle
import sys

import numpy as np
from cases.table import DTYPES, numpy_dtype

import rawt
from rawt import random

# Evaluated with `random` and `rawt`, with `seed` and `step` as keywords in `key`.
DRAWS = """
    random.uniform(5, **key)
    random.uniform(5, -2.0, 7.0, **key)
    random.uniform(5, dtype="float64", **key)
    random.normal(5, 3.0, 0.5, **key)
    random.normal(5, rawt.arange(5), **key)
    random.integers(5, -7, 1000, **key)
    random.permutation(9, **key)
    random.exponential(5, 2.0, **key)
    random.exponential(5, dtype="float64", **key)
    random.bernoulli(24, 0.3, **key)
    random.bernoulli(24, rawt.linspace(0, 1, 24), **key)
    random.categorical(rawt.arange(48.0).reshape((8, 6)).sin(), **key)
    random.categorical(rawt.arange(48).reshape((8, 6)) % 3, **key)
    random.choice(50, 8, **key)
    random.choice(50, 8, replace=False, **key)
    random.choice(4, 12, p=[0.1, 0.2, 0.3, 0.4], **key)
    random.choice(40, 12, p=rawt.arange(40), **key)
    random.choice(40, 12, p=rawt.arange(40), replace=False, **key)
""".strip().split("\n    ")
KEYS = {"plain": {"seed": 2026}, "stepped": {"seed": 2026, "step": 2**40 + 3}}


def drawn(call, key):
    return eval(call, {"random": random, "rawt": rawt, "key": KEYS[key]})


def sample(dtype):
    return (np.arange(6).reshape(2, 3) % 4).astype(numpy_dtype(dtype))


def record():
    """Plain data, in which each of rawt's own objects is a pickle of its own."""
    generator = random.Generator(5)
    generator.uniform(1), generator.spawn(2)
    x = rawt.asarray([[1.0, 0], [0, 2]])
    results = [x.histogram(2), rawt.linalg.lstsq(x, x), x.top_k(1)]
    draws = {(call, key): drawn(call, key) for call in DRAWS for key in KEYS}
    return {
        "tensors": {
            (dtype, backend, protocol): pickle.dumps(
                rawt.asarray(sample(dtype), backend=backend), protocol
            )
            for dtype in DTYPES
            for backend, protocol in (("numpy", 2), ("numpy", 5), ("torch", 4))
        },
        "hashes": {dtype: rawt.compute_hash(sample(dtype)) for dtype in DTYPES},
        "results": [(pickle.dumps(result), [t.tolist() for t in result]) for result in results],
        "generator": pickle.dumps(generator),
        "its next draws": [
            g.integers(4, 0, 999).tolist() for g in (generator, *generator.spawn(1))
        ],
        "draws": {name: (t.dtype.name, t.tolist()) for name, t in draws.items()},
    }


if __name__ == "__main__":
    with open(sys.argv[1], "wb") as file:
        pickle.dump(record(), file, 4)
