"""PyTorch's own op for each row of the case table, and its gradient at zeros and ties."""

from contextlib import suppress
from functools import partial
from operator import attrgetter

import array_api_compat.torch
import numpy as np
import torch
import torch.nn.functional as F
from cases import networks
from cases.table import Data, leaves, map_leaves
from support import is_differentiable

import rawt


def with_ties(rng, shape):
    return rng.integers(-1, 3, shape)


POINTS = {
    "zeros": lambda rng, shape: np.zeros(shape),
    "ones": lambda rng, shape: np.ones(shape),
    "ties": with_ties,
    "other ties": with_ties,
    "ties at the top": lambda rng, shape: -rng.integers(0, 2, shape),
}


def clip(x, min=None, max=None):
    return torch.clamp(x, min, max)


def extreme(function):
    return lambda x, axis=None, keepdims=False: (
        x * 1 if axis == () else function(x, () if axis is None else axis, keepdims)
    )


def quantile(function, fixed=None):
    def own(x, *args, keepdims=False, method="linear"):
        q, axis = (*([fixed] if fixed else []), *args, None)[:2]
        if isinstance(axis, tuple):
            x, axis = x.movedim(axis, (0, 1)).flatten(0, 1), 0
        # Its sort is not always stable, so ties are broken in their order.
        x = x.double() + 1e-9 * torch.arange(x.numel()).reshape(x.shape)
        return function(x, torch.as_tensor(q, dtype=x.dtype), axis, keepdims, interpolation=method)

    return own


def top_k(x, k, axis=-1, mode="largest"):
    """`topk` leaves the order of ties open."""
    return x.sort(dim=axis, descending=mode == "largest", stable=True)[0].narrow(axis, 0, k)


FOLDS = {"add": "sum", "multiply": "prod", "min": "amin", "max": "amax"}


def scatter(x, indices, shape, axis=0, reduce=None):
    places, x = indices.long() % shape[axis], x[: indices.shape[0], : indices.shape[1]]
    return x.new_zeros(shape).scatter_reduce(axis, places, x, FOLDS[reduce], include_self=False)


def scatter_into(x, indices, values, axis=-1, reduce=None):
    places = indices.long() % x.shape[axis]
    return x.scatter_reduce(axis, places, values.expand(places.shape), FOLDS[reduce])


def lstsq(a, b):
    columns = b[:, None] if b.ndim == 1 else b
    solution = torch.linalg.pinv(a) @ columns
    residuals = (columns - a @ solution).square().sum(-2)
    return solution[..., 0] if b.ndim == 1 else solution, residuals


def cofactors(a):
    found = np.empty(a.shape)
    for i, j in np.ndindex(a.shape[-2:]):
        minor = np.delete(np.delete(a.astype(float), i, -2), j, -1)
        found[..., i, j] = (-1) ** (i + j) * np.linalg.det(minor)
    return found


def symmetric(x):
    """rawt reads one triangle, where PyTorch's gradient treats the matrix as symmetric."""
    return x.tril() + x.tril(-1).mT


def cholesky(x, upper=False):
    return torch.linalg.cholesky(symmetric(x.mT if upper else x), upper=upper)


OWN = {
    "clip": clip,
    "max": extreme(torch.amax),
    "min": extreme(torch.amin),
    "nanmax": extreme(torch.amax),
    "nanmin": extreme(torch.amin),
    "max_reduce": lambda x, axis, keepdims=False: x.max(axis, keepdims),
    "min_reduce": lambda x, axis, keepdims=False: x.min(axis, keepdims),
    "median": quantile(torch.quantile, 0.5),
    "nanmedian": quantile(torch.nanquantile, 0.5),
    "quantile": quantile(torch.quantile),
    "nanquantile": quantile(torch.nanquantile),
    "nanvar": lambda x, axis, ddof: x.var(axis, correction=ddof),
    "nanstd": lambda x, keepdims: x.std(correction=0, keepdim=keepdims),
    "cumulative_max": lambda x, axis=0: x.cummax(axis).values,
    "cumulative_min": lambda x, axis=0: x.cummin(axis).values,
    "cumulative_logsumexp": lambda x, axis: x.logcumsumexp(axis),
    "top_k": top_k,
    "scatter": scatter,
    "scatter_into": scatter_into,
    "floor_divide": partial(torch.div, rounding_mode="floor"),
    "gelu": lambda x, approximate=False: F.gelu(x, approximate="tanh" if approximate else "none"),
    "leaky_relu": lambda x, *slope: F.prelu(x, *slope) if slope else F.leaky_relu(x),
    "linalg.lstsq": lstsq,
    "linalg.matrix_norm": lambda x, ord, keepdims: torch.linalg.matrix_norm(
        x, ord, keepdim=keepdims
    ),
    "linalg.cholesky": cholesky,
    "linalg.eigvalsh": lambda x: torch.linalg.eigvalsh(symmetric(x)),
    **{
        name: getattr(networks, name)
        for name in "layer_norm rms_norm attention cross_entropy interpolate grid_sample".split()
    },
}


# Results made of chosen elements. Whatever follows them, the others' gradient is 0.
SELECTING = """relu maximum minimum fmax fmin clip where nan_to_num max min nanmax
    nanmin max_reduce min_reduce sort top_k median nanmedian quantile nanquantile scatter
    scatter_into max_pool1d max_pool2d max_pool3d take take_along_axis gather tril triu
    cumulative_max cumulative_min""".split()
# At equal or zero values their vectors are arbitrary, and so is each library's gradient.
SPECTRAL = [
    f"linalg.{name}" for name in "svd svdvals qr eig eigvals eigh eigvalsh lu_factor".split()
]
# PyTorch's functions of these names mean something else, or have no such gradient.
UNLIKE = ("asarray", "batch_norm", "bincount", "max_unpool1d", "max_unpool2d", "max_unpool3d")
UNLIKE += ("special.gammainc", "special.gammaincc")


def data_of(case):
    return leaves((case.args, case.options), Data)


def results_of(case, function, inputs, library):
    """All the float results as one real vector."""
    remaining = iter(inputs)
    arguments = map_leaves(library.asarray, (case.args, case.options), np.ndarray)
    args, options = map_leaves(lambda _: next(remaining), arguments, Data)
    results = function(*args, **options)
    results = list(results) if isinstance(results, tuple | list) else [results]
    results = [x.unwrap() if isinstance(x, rawt.RawTensor) else x for x in results]
    if case.op == "linalg.lstsq":
        results = results[:2]  # singular values are spectral
    return library.concatenate(
        [
            (x.real + 2 * x.imag if "complex" in str(x.dtype) else x).reshape(-1)
            for x in results
            if "float" in str(x.dtype) or "complex" in str(x.dtype)
        ]
    )


def own_op(case):
    """PyTorch's function, where it has one that takes the row's arguments."""
    if case.op in OWN:
        is_plain_scatter = case.op.startswith("scatter") and not case.options.get("reduce")
        return None if is_plain_scatter or "weights" in case.options else OWN[case.op]
    rng = np.random.default_rng(0)
    inputs = [torch.tensor(leaf.make(rng, "float32")) for leaf in data_of(case)]
    for library in () if case.op in UNLIKE else (array_api_compat.torch, F):
        with suppress(AttributeError, TypeError, RuntimeError, IndexError, ValueError):
            results_of(case, function := attrgetter(case.op)(library), inputs, torch)
            return function
    return None


def by_backward(case, function, hosts):
    """The results, and the function from their gradient to that of the inputs."""
    inputs = [torch.tensor(host, requires_grad=True) for host in hosts]
    results = results_of(case, function, inputs, torch)

    def pull_back(weights):
        weights = torch.tensor(weights, dtype=results.dtype)
        found = torch.autograd.grad(results, inputs, weights, True, materialize_grads=True)
        return np.concatenate([x.numpy().ravel() for x in found])

    return results.detach().numpy(), pull_back


def expectations(case):
    """Points, gradients of the results, and those of the inputs, which are NaN if unspecified.

    An op that PyTorch lacks is held to its own `backward()`, which `test_gradcheck` checks.
    """
    reference = own_op(case) or attrgetter(case.op)(rawt)
    for seed, (name, make) in enumerate(POINTS.items()):
        rng = np.random.default_rng(seed)
        hosts = [np.asarray(make(rng, leaf.shape), np.float32) for leaf in data_of(case)]
        if case.op == "scatter":
            hosts[0] += 5  # PyTorch counts the zeros that it started from among the ties
        try:
            results_of(case, attrgetter(case.op)(rawt), map(torch.tensor, hosts), torch)
        except rawt.LinAlgError:
            continue
        results, pull_back = by_backward(case, reference, hosts)
        if not results.size or not (np.abs(results) < 1e6).all():  # a pole
            continue
        weights = rng.uniform(1, 2, results.shape).astype(np.float32)
        if case.op == "linalg.det":  # PyTorch's own is 0 at a singular matrix
            yield name, hosts, weights, (cofactors(hosts[0]) * weights[:, None, None]).ravel()
            continue
        yield name, hosts, weights, (finite := pull_back(weights))
        if case.op in SELECTING and case.options.get("reduce") != "multiply":
            is_steep = np.arange(results.size) % 2 == 0
            expected = np.where(pull_back(is_steep * weights) == 0, finite, np.nan)
            yield f"{name}, steep", hosts, np.where(is_steep, np.inf, weights), expected


def is_swept(case):
    is_spectral = case.op in SPECTRAL or (
        case.op == "linalg.matrix_norm" and case.options["ord"] in ("nuc", 2, -2)
    )
    return is_differentiable(case) and bool(data_of(case)) and not is_spectral


def assert_where_set(found, expected, message):
    is_set = np.isfinite(expected)
    tolerance = 1e-4 * np.abs(expected[is_set]).max(initial=1)
    np.testing.assert_allclose(found[is_set], expected[is_set], 1e-3, tolerance, err_msg=message)
