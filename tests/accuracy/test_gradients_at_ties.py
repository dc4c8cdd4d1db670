"""The case table's gradients at zeros, ties and bounds: PyTorch's own, on every backend."""

from itertools import product
from operator import attrgetter

import jax
import jax.numpy as jnp
import numpy as np
import torch
from cases import CASES, each_case
from torch_gradients import assert_where_set, by_backward, expectations, is_swept, results_of

import rawt

QUICK = """relu abs copysign hypot maximum clip max sort median pow linalg.det linalg.pinv
    linalg.lstsq linalg.vector_norm max_pool1d scatter_into""".split()


def ways(case):
    """For each way to differentiate the op, a function of the point and the results' gradient."""
    op = attrgetter(case.op)(rawt)

    def by_func(hosts, weights):
        function = lambda *inputs: results_of(case, op, inputs, torch)  # noqa: E731
        results, pull_back = torch.func.vjp(function, *map(torch.tensor, hosts))
        found = pull_back(torch.tensor(weights, dtype=results.dtype))
        return np.concatenate([x.numpy().ravel() for x in found])

    def by_jax(hosts, weights):
        function = lambda *inputs: results_of(case, op, inputs, jnp)  # noqa: E731
        found = jax.vjp(function, *map(jnp.asarray, hosts))[1](jnp.asarray(weights))
        return jnp.concatenate([x.ravel() for x in found])

    return {
        "backward": lambda hosts, weights: by_backward(case, op, hosts)[1](weights),
        "torch.func": by_func,
        "jax.vjp": by_jax,
        "jax.jit": jax.jit(by_jax),
    }


@each_case(is_swept)
def test_gradient_is_pytorchs_at_zeros_and_ties(case, thorough):
    names = ["backward", "torch.func"]
    if thorough or (case.op in QUICK and case is next(c for c in CASES if c.op == case.op)):
        names += ["jax.vjp", "jax.jit"] if thorough else ["jax.jit"]
    if "sized" in case.traits:
        names = [name for name in names if name in ("backward", "jax.vjp")]
    rows = list(expectations(case))
    for native_kernels in (True, False):
        functions = ways(case)
        for way, (point, hosts, weights, expected) in product(names, rows):
            with rawt.config(native_kernels=native_kernels):
                found = np.asarray(functions[way](hosts, weights))
            assert_where_set(found, expected, f"{way} at {point}, native_kernels={native_kernels}")
