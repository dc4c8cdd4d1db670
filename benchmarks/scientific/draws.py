"""A million values of each distribution, with numbers and with tensors as its parameters."""

from functools import partial

import numpy as np
import torch
from scipy import stats

import rawt

from ..harness import Race

COUNT = 1_000_000
FLOATS = ("float32", "float64")


def spread(low, high, dtype="float64"):
    return np.random.default_rng(0).uniform(low, high, COUNT).astype(dtype)


def calls():
    """The name, the shape, the parameters, and the dtype of floats."""
    for dtype in FLOATS:
        mixing = np.random.default_rng(0).normal(size=(10, 10))
        cov = (mixing @ mixing.T + np.eye(10)).astype(dtype)
        for name, *parameters in [
            ("gamma", 2.5),
            ("gamma", 0.5),
            ("gamma", spread(0.2, 10, dtype)),
            ("beta", 2.0, 5.0),
            ("beta", 0.5, 0.5),
            ("beta", spread(0.2, 10, dtype), spread(0.5, 5, dtype)[::-1].copy()),
            ("truncated_normal", -2.0, 2.0),
            ("truncated_normal", spread(-3, 1, dtype), spread(1.5, 4, dtype)),
        ]:
            yield name, COUNT, parameters, dtype
        yield "dirichlet", COUNT // 4, [np.array([0.5, 1, 2, 5], dtype)], dtype
        yield "dirichlet", COUNT // 100, [np.linspace(1, 3, 100, dtype=dtype)], dtype
        yield "multivariate_normal", COUNT // 10, [np.ones(10, dtype), cov], dtype
    for lam in (0.5, 4.0, 15.0, 1000.0, spread(0, 50)):
        yield "poisson", COUNT, [lam], None
    for n, p in [
        (10, 0.3),
        (100, 0.3),
        (10**6, 0.5),
        (spread(1, 200, int), spread(0, 1)[::-1].copy()),
    ]:
        yield "binomial", COUNT, [n, p], None


def numpy_peer(name, shape, parameters, dtype):
    rng = np.random.default_rng(0)
    if name == "truncated_normal":
        return "SciPy", partial(stats.truncnorm.rvs, *parameters, size=shape, random_state=rng)
    if name == "gamma":
        return "`default_rng`", partial(rng.standard_gamma, *parameters, shape, dtype)
    return "`default_rng`", partial(getattr(rng, name), *parameters, shape)


def torch_peer(name, shape, parameters, dtype):
    held = getattr(torch, dtype or "float32")
    if name == "truncated_normal":
        if np.ndim(parameters[0]):
            return None
        fill = torch.nn.init.trunc_normal_
        return "PyTorch", lambda: fill(torch.empty(shape, dtype=held), 0, 1, *parameters)
    tensors = [torch.tensor(x, dtype=held) for x in parameters]
    kind = getattr(torch.distributions, name.title().replace("_", ""))
    distribution = kind(*tensors, 1.0) if name == "gamma" else kind(*tensors)
    return "PyTorch", partial(distribution.sample, () if distribution.batch_shape else (shape,))


def races(backend):
    generator = rawt.random.Generator(0)
    for name, shape, parameters, dtype in calls():
        peer = (numpy_peer if backend == "numpy" else torch_peer)(name, shape, parameters, dtype)
        given = [rawt.asarray(x, backend=backend) if np.ndim(x) else x for x in parameters]
        shown = ", ".join(f"{np.shape(x)}" if np.ndim(x) else f"{x:g}" for x in parameters)
        ours = partial(getattr(generator, name), shape, *given, dtype=dtype, backend=backend)
        if peer:
            yield Race(
                f"`random.{name}` of {shown}, {dtype or 'int64'}", peer[0], ours, peer[1], None
            )
