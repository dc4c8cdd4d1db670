"""The libraries' own ways to do each op. Only those that its name does not find are listed."""

import re
from functools import partial
from operator import attrgetter

import array_api_compat.numpy
import array_api_compat.torch
import numpy as np
import scipy.linalg
import scipy.spatial.distance
import scipy.special
import torch
import torch.nn.functional as F

from tests.cases import arranging


def block(location, y):
    return tuple(slice(start, start + size) for start, size in zip(location, y.shape))


def numpy_scatter_into(x, indices, values, axis, reduce):
    result, key = x.copy(), list(np.indices(indices.shape, sparse=True))
    key[axis] = indices
    if reduce is None:
        result[tuple(key)] = values
    else:  # `at` is quick only on vectors
        cells = np.ravel_multi_index(key, x.shape).ravel()
        arranging.FOLDS[reduce].at(result.ravel(), cells, values.ravel())
    return result


def numpy_scatter(x, indices, shape, axis, reduce):
    result = np.zeros(shape, x.dtype)
    if reduce == "max":
        np.put_along_axis(result, indices, x, axis)
    return numpy_scatter_into(result, indices, x, axis, reduce)


def numpy_top_k(x, k, axis):
    chosen = np.take(np.argpartition(-x, k, axis), range(k), axis)
    order = np.take_along_axis(chosen, np.argsort(-np.take_along_axis(x, chosen, axis), axis), axis)
    return np.take_along_axis(x, order, axis), order


def numpy_with_position(function):
    def peer(x, axis, keepdims=False):
        indices = function(x, axis, keepdims=True)
        results = np.take_along_axis(x, indices, axis), indices
        return results if keepdims else tuple(result.squeeze(axis) for result in results)

    return peer


def torch_scatter_into(x, indices, values, axis, reduce, include_self=True):
    if reduce is None:
        return x.scatter(axis, indices, values)
    fold = {"add": "sum", "max": "amax"}[reduce]
    return x.scatter_reduce(axis, indices, values, fold, include_self=include_self)


def torch_pad(x, widths, mode):
    name = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return F.pad(x[None, None], [width for pair in widths[::-1] for width in pair], name)[0, 0]


def torch_dilate(x, factors):
    result = x.new_zeros([(size - 1) * step + 1 for size, step in zip(x.shape, factors)])
    result[tuple(slice(None, None, step) for step in factors)] = x
    return result


def torch_add_slice(x, location, y):
    result = x.clone()
    result[block(location, y)] += y
    return result


def torch_unique_all(x):
    values, inverse, counts = x.unique(return_inverse=True, return_counts=True)
    places = torch.arange(x.numel())
    first = counts.scatter_reduce(0, inverse.ravel(), places, "amin", include_self=False)
    return values, first, inverse, counts


def torch_pool_reverse(rank):
    def peer(x, shape, *options):
        if rank == 1:
            pairs = [(1, options[0]), (1, options[1]), (0, options[2])]
            return torch_pool_reverse(2)(x[:, :, None], (*shape[:2], 1, shape[2]), *pairs)[:, :, 0]
        backward = getattr(torch.ops.aten, f"avg_pool{rank}d_backward")
        sizes = [size if isinstance(size, tuple) else [size] * rank for size in options]
        return backward(x, x.new_empty(shape), *sizes, False, True, None)

    return peer


def torch_unpool(rank):
    unpool = getattr(F, f"max_unpool{rank}d")
    return lambda x, indices, size: unpool(x, indices, 2, output_size=size)


def torch_convolution(name):
    return lambda x, kernel, *options: getattr(F, name)(x, kernel, None, *options)


def torch_extreme(function):
    def peer(x, axis=None, keepdims=False):
        return x.clone() if axis == () else function(x, axis or (), keepdims)

    return peer


def torch_histogram(x, bins, weights=None):
    counts, edges = torch.histogram(x, bins, weight=weights)
    return counts.long() if weights is None else counts, edges


def torch_lstsq(a, b):
    solution, residuals, rank, values = torch.linalg.lstsq(a, b[:, None], driver="gelsd")
    return solution[:, 0], residuals, rank, values


def torch_nanvar(x, axis):
    return (x - x.nanmean(axis, True)).square().nanmean(axis)


# Where NumPy gives a view and rawt fresh memory, the peer copies too.
SHARED = {
    "wrap": lambda x: x[...],
    "from_dlpack": lambda x, copy: x * 1,
    "get_slice": lambda x, bounds: x[tuple(slice(first, last + 1) for first, last, _ in bounds)],
    "max_difference": lambda a, b: abs(a - b).max(),
    "sum_to": lambda x, shape: x.sum(0)[None],
}
NUMPY = SHARED | {
    "add": lambda a, b, alpha: a + alpha * b,
    "add_slice": arranging.add_slice,
    "argsort": lambda x, axis=-1, descending=False: np.argsort(
        -x if descending else x, axis, kind="stable"
    ),
    "clone": np.copy,
    "cumulative_logsumexp": np.logaddexp.accumulate,
    "cumulative_max": np.maximum.accumulate,
    "cumulative_min": np.minimum.accumulate,
    "detach": lambda x: x[...],
    "dilate": arranging.dilate,
    "equals": np.array_equal,
    "flatten": np.ravel,
    "flip": lambda x, axis: np.flip(x, axis).copy(),
    "from_flat": lambda x, shape: x.reshape(shape).copy(),
    "from_image": lambda x: np.moveaxis(x, -1, 0).copy(),
    "gather": np.take_along_axis,
    "linalg.diagonal": lambda x, offset: np.linalg.diagonal(x, offset=offset).copy(),
    "cdist": scipy.spatial.distance.cdist,
    "linalg.cholesky_solve": lambda lower, b: scipy.linalg.cho_solve((lower, True), b),
    "linalg.expm": scipy.linalg.expm,
    "linalg.lu_factor": scipy.linalg.lu_factor,
    "linalg.lu_solve": scipy.linalg.lu_solve,
    "lgamma": scipy.special.gammaln,
    "linalg.solve_triangular": partial(
        scipy.linalg.solve_triangular, lower=True, check_finite=False
    ),
    "linear": lambda x, weight, bias: x @ weight.T + bias,
    "max_index": lambda x: np.unravel_index(x.argmax(), x.shape),
    "max_reduce": numpy_with_position(np.argmax),
    "min_index": lambda x: np.unravel_index(x.argmin(), x.shape),
    "min_reduce": numpy_with_position(np.argmin),
    "one_hot": lambda labels, count: (labels[:, None] == np.arange(count)).astype("f4"),
    "relu": lambda x: np.maximum(x, 0),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "scatter": numpy_scatter,
    "scatter_into": numpy_scatter_into,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "sliding_window_view": arranging.windows,
    "sort": lambda x, descending: np.sort(x)[..., ::-1].copy(),
    "split": lambda x, sizes: np.split(x, np.cumsum(sizes[:-1])),
    "top_k": numpy_top_k,
    "undilate": lambda x, factors: x[tuple(slice(None, None, step) for step in factors)].copy(),
}
TORCH = SHARED | {
    "add_slice": torch_add_slice,
    "argsort": lambda x, axis=-1, descending=False: x.argsort(
        dim=axis, descending=descending, stable=True
    ),
    "astype": lambda x, dtype: x.to(getattr(torch, dtype), copy=True),
    "attention": lambda *xs, causal: F.scaled_dot_product_attention(*xs, is_causal=causal),
    "batch_norm": F.batch_norm,
    "bincount": lambda x, weights=None: x.bincount(None if weights is None else weights.double()),
    "conj": torch.clone,
    "cross_entropy": lambda x, labels: F.cross_entropy(x, labels, reduction="none"),
    "convolve": lambda a, v: F.conv1d(a[None], v.flip(0)[None, None], padding=len(v) - 1)[0],
    "cumulative_logsumexp": lambda x, axis: x.logcumsumexp(axis),
    "cumulative_max": lambda x, axis: x.cummax(axis).values,
    "cumulative_min": lambda x, axis: x.cummin(axis).values,
    "dilate": torch_dilate,
    "equals": torch.equal,
    "from_flat": lambda x, shape: x.reshape(shape).clone(),
    "from_image": lambda x: x.movedim(-1, 0).clone(memory_format=torch.contiguous_format),
    "gather": lambda x, indices, axis: x.gather(axis, indices),
    "gelu": lambda x, approximate=False: F.gelu(x, approximate="tanh" if approximate else "none"),
    "imag": torch.zeros_like,
    "interpolate": lambda x, size, mode: F.interpolate(
        x, size, mode="nearest-exact" if mode == "nearest" else f"bi{mode}"
    ),
    "layer_norm": lambda x, *affine: F.layer_norm(x, x.shape[-1:], *affine),
    "linalg.diagonal": lambda x, offset: torch.linalg.diagonal(x, offset=offset).clone(),
    "max": torch_extreme(torch.amax),
    "max_index": lambda x: torch.unravel_index(x.argmax(), x.shape),
    "max_reduce": torch.max,
    "meshgrid": lambda *xs, indexing: [x.clone() for x in torch.meshgrid(*xs, indexing=indexing)],
    "min": torch_extreme(torch.amin),
    "min_index": lambda x: torch.unravel_index(x.argmin(), x.shape),
    "min_reduce": torch.min,
    "histogram": torch_histogram,
    "interp": lambda *xs: torch.from_numpy(np.interp(*xs)).float(),  # PyTorch has none
    "linalg.cholesky_solve": lambda lower, b: torch.cholesky_solve(b, lower),
    "linalg.expm": torch.linalg.matrix_exp,
    "linalg.lu_factor": lambda a: ((factors := torch.linalg.lu_factor(a)).LU, factors.pivots - 1),
    "linalg.lu_solve": lambda factors, b: torch.linalg.lu_solve(factors[0], factors[1] + 1, b),
    "linalg.lstsq": torch_lstsq,
    "linalg.solve_triangular": lambda a, b: torch.linalg.solve_triangular(
        a, b.reshape(len(b), -1), upper=False
    ).reshape(b.shape),
    "median": lambda x, axis: x.quantile(0.5, axis),
    "nanmedian": lambda x, axis: x.nanquantile(0.5, axis),
    "quantile": lambda x, q, axis: x.quantile(torch.tensor(q), axis),
    "nanquantile": lambda x, q, axis: x.nanquantile(torch.tensor(q), axis),
    "nanmax": lambda x, axis: x.nan_to_num(-torch.inf).amax(axis),
    "nanmin": lambda x, axis: x.nan_to_num(torch.inf).amin(axis),
    "nanvar": torch_nanvar,
    "nanstd": lambda x, axis: torch_nanvar(x, axis).sqrt(),
    "one_hot": lambda labels, count: F.one_hot(labels, count).float(),
    "pad": torch_pad,
    "positive": torch.clone,
    "rms_norm": lambda x, weight: F.rms_norm(x, weight.shape, weight, 1e-6),
    "scatter": lambda x, indices, shape, axis, reduce: torch_scatter_into(
        x.new_zeros(shape), indices, x, axis, reduce, include_self=reduce == "add"
    ),
    "scatter_into": torch_scatter_into,
    "special.betainc": lambda *xs: torch.from_numpy(scipy.special.betainc(*map(np.float32, xs))),
    "special.betaln": lambda a, b: a.lgamma() + b.lgamma() - (a + b).lgamma(),
    "special.gamma": lambda x: x.lgamma().exp(),
    "special.log_expit": F.logsigmoid,
    "special.rel_entr": lambda x, y: x.xlogy(x / y),
    "sliding_window_view": lambda x, size, axis: x.unfold(axis, size, 1),
    "top_k": lambda x, k, axis: x.topk(k, axis),
    "undilate": lambda x, factors: x[tuple(slice(None, None, step) for step in factors)].clone(),
    "unique_all": torch_unique_all,
    **{f"avg_pool_reverse{rank}d": torch_pool_reverse(rank) for rank in (1, 2, 3)},
    **{name: torch_convolution(name) for name in dir(F) if re.fullmatch(r"conv.*\dd", name)},
    **{f"max_unpool{rank}d": torch_unpool(rank) for rank in (1, 2, 3)},
}
NAMESPACES = {
    "numpy": (np, scipy.special, array_api_compat.numpy),
    "torch": (torch, F, array_api_compat.torch),
}


def candidates(op, library):
    """Functions that may do what the op does, best first. Some will not take its arguments."""
    if op in (listed := NUMPY if library == "numpy" else TORCH):
        yield listed[op]
    if op.startswith("special.") and library == "numpy":
        op = op.removeprefix("special.")
    for namespace in NAMESPACES[library]:
        try:
            yield attrgetter(op)(namespace)
        except AttributeError:
            continue
