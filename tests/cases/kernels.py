"""For each kernel, a call that it takes. The tests and the benchmark both use these."""

import functools
import math

import numpy as np
import torch

import rawt
from rawt._config import settings
from rawt.ops.special.kernels import SPECIAL


def kernel_calls(n):
    """By the kernel's name, on the default backend. The inputs have n * n cells."""
    rng = np.random.default_rng(0)
    x = rawt.asarray(rng.uniform(0.5, 1.5, (n, n)), like=rawt.zeros(0))
    channels, side = n // 16, 2 * math.isqrt(n)
    image = x.reshape((4, channels, side, side))
    weights = x.flatten()[: 9 * channels**2].reshape((channels, channels, 3, 3))
    at = rawt.asarray(rng.integers(n, size=(n, n)), like=rawt.arange(0))
    few, mask, target, small = at[0, :32], x > 1, x.clone(), x[:4, :4].clone()
    ordered, unsigned, flipped = x.flatten().sort(), few.astype("uint8"), x.T
    waves, counts, shares = x * (1 + 2j), at.flatten() % 3, x - 0.5
    narrow = x.astype("float16") if x.backend == "torch" else mask

    def written(key):
        target[key] = x[0]
        return target

    def many_losses():
        copies = 2**23 // n**2
        return x.tile((copies, 1)).cross_entropy(at[0].tile((copies,)))

    def frames():
        t = x.flatten().clone()
        if t.backend != "torch":
            return t.sliding_window_view(64)[::16].clone()
        rawt.sliding_window_view(t.unwrap().requires_grad_(), 64)[::16].sum().unwrap().backward()
        return rawt.wrap(t.unwrap().grad)

    def draws():
        return rawt.random.uniform((n, n), seed=0)

    @functools.cache
    def jitted(native_kernels):
        import jax

        return jax.jit(rawt.portable(rawt.linalg.det))

    def compiled_determinant():
        return rawt.wrap(jitted(settings().native_kernels)(triangle.unwrap()))

    def mapped_means():
        import jax

        return rawt.wrap(jax.vmap(rawt.portable(rawt.mean))(x.unwrap()))

    def mapped_draws():
        draw = rawt.portable(lambda step: rawt.random.uniform(n * n // 4, seed=0, step=step))
        return rawt.wrap(torch.vmap(draw)(rawt.arange(4).unwrap()))

    def slope(function, t):
        return lambda: rawt.grad(lambda t: function(t).square().sum())(t)

    tall = x.tile((256 // n + 1, 256 // n + 1))
    small_weights = (tall * 50).astype("int8")
    wide = x.reshape((-1, 64))[: 4 * n]
    heads, points = x.reshape((-1, n // 4, 32)), image[:, :2].moveaxis(1, -1) - 1
    scale, holed = x[0, :channels], rawt.where(at % 10 == 0, rawt.nan, x)
    two_chunks = rawt.concat([x[: n // 2].reshape((-1, 16)), x[n // 2 :].reshape((-1, 16))])
    squares = x[0].reshape((-1, 4, 4)) + 4 * rawt.eye(4).flip(axis=0)
    triangle = x / n + rawt.eye(n)

    return {
        "block_values": lambda: rawt.random.uniform(max(n * n, 2**16), seed=0),
        "drawn_with_numbers": lambda: [rawt.random.normal(9, seed=0) for _ in range(40)][-1],
        "variates": lambda: rawt.random.gamma(9, 2.5, seed=0),
        "cell_variates": lambda: rawt.random.gamma((n, n), 2.5, seed=0),
        "gamma_shares": lambda: rawt.random.dirichlet(max(n * n, 2**16), [1, 2, 3], seed=0),
        "narrow_product": lambda: tall[:1] @ small_weights.T,
        "narrow_map": lambda: tall[:1].linear(small_weights),
        "widened_step": lambda: rawt.gelu(narrow.unwrap().detach().requires_grad_()).detach(),
        "affine_map": lambda: x[:, :64].linear(wide, wide[:, 0].clone()),
        "all_equal": lambda: rawt.asarray(x.equals(target)),
        "attended": lambda: heads.attention(heads, heads, causal=True),
        "attended_backward": slope(lambda t: t.attention(heads, heads, causal=True), heads),
        "between_inverses": slope(rawt.linalg.cholesky, triangle),
        "convolve_backward": slope(lambda t: image.conv2d(t, 1, 1), weights / n),
        "gelu_backward": slope(rawt.gelu, x),
        "kept_where": slope(lambda t: rawt.where(mask, t.sqrt(), 0), x),
        "max_pool_backward": slope(lambda t: t.max_pool2d(2), image),
        "normalised_backward": slope(lambda t: t.layer_norm(x[0], x[1]), x),
        "relu_backward": slope(rawt.relu, x - 1),
        "slices_added": slope(lambda t: t.take(few, axis=0), x),
        "tanh_gelu_backward": slope(lambda t: t.gelu(approximate=True), x),
        "avg_pool": lambda: image.avg_pool2d(7),
        "avg_pool_reverse": lambda: image.avg_pool_reverse2d((side + 2, side + 2), 3, 1),
        "best_of_lanes": lambda: x.top_k(5).indices,
        "bordered": lambda: (flipped if x.backend == "numpy" else x).pad([(1, 2)] * 2, mode="edge"),
        "clip": lambda: x.clip(0.7, 1.2),
        "convolve": lambda: image.conv2d(weights, 1, 1),
        "convolve_transposed": lambda: image.conv_transpose2d(weights, 2, 1),
        "count_bins": lambda: at.flatten().bincount(),
        **{op.name: functools.partial(op.apply, *[shares] * len(op.slopes)) for op in SPECIAL},
        "polygamma": lambda: rawt.special.polygamma(2, x),
        "iterate": lambda: rawt.special.erfcx(x[0, :9] - 1),
        "count_true": mask.count_nonzero,
        "binned": lambda: x.histogram(50).counts,
        "determinant": compiled_determinant,
        "careful_means": mapped_means,
        "few_means": small.mean,
        "has_equal_ends": lambda: x.repeat(2, axis=0).mean(),
        "extreme_number": holed.nanmax,
        "least_squares": lambda: rawt.linalg.lstsq(two_chunks, x[:, :channels].flatten()).solution,
        "lu_factors": lambda: rawt.linalg.lu_factor(squares).LU,
        "cholesky_solved": lambda: rawt.linalg.cholesky_solve(
            squares.abs() + 4 * rawt.eye(4, like=squares), squares
        ),
        "lu_solved": lambda: rawt.linalg.lu_solve(
            (squares, at[0, : squares.size // 4].reshape((-1, 4)) % 4), squares
        ),
        "row_order": slope(lambda t: rawt.linalg.lu_factor(t).LU, squares),
        "exponential": lambda: rawt.linalg.expm(tall.reshape((-1, 16, 16)) / 16),
        "distances": lambda: x.cdist(x, p=1),
        "distances_backward": slope(lambda t: t.cdist(x - 1), x),
        "looked_up": lambda: x.interp(ordered[::n], x[0]),
        "nan_to_num": holed.nan_to_num,
        "ranked_cells": x.median,
        "substituted": lambda: rawt.linalg.solve_triangular(triangle, x[0]),
        "sum_of_numbers": holed.nansum,
        "zeroed": holed.nanmean,
        "diagonal_ones": lambda: rawt.eye(4),
        "dots": lambda: flipped.vecdot(flipped) if x.backend == "numpy" else x[0].vecdot(x[1]),
        "elu": (x - 1).elu,
        "erf": x.erf,
        "filtered": lambda: x[0, :32].convolve(x[1, :5]),
        "overlap_added": slope(lambda t: t.sliding_window_view(8, 0), x),
        "running_extremes": lambda: x.cumulative_max(axis=0),
        "running_log_totals": lambda: x.cumulative_logsumexp(axis=1),
        "window_view": frames,
        "by_transforms": lambda: x.flatten().tile((2**19 // n**2 + 1,)).convolve(x.flatten()[:300]),
        "expected_losses": lambda: x.cross_entropy(x / n),
        "smoothed_losses": lambda: x.cross_entropy(at[0], label_smoothing=0.1),
        "fmax": lambda: x.fmax(x[0]),
        "fmin": lambda: x.fmin(x[0]),
        "from_parts": waves.round,
        "gelu": x.gelu,
        "gelu tanh": lambda: x.gelu(approximate=True),
        "in_place": lambda: target.multiply_(1.0),
        "is_member": lambda: at.isin(few[:8]),
        "known_in_range": lambda: x.gather(at[:1]),
        "label_losses": many_losses,
        "leaky_relu": (x - 1).leaky_relu,
        "log_softmax_lanes": small.log_softmax,
        "max_pool": lambda: image.max_pool2d(3, 2, 1, return_indices=True).indices,
        "normalised": lambda: x.layer_norm(x[0], x[1]),
        "normalised_channels": lambda: image.batch_norm(scale, scale, scale, scale),
        "normalised_groups": lambda: image.group_norm(2, scale, scale),
        "pad_constant": lambda: x.pad([(1, 2)] * 2),
        "places_in_order": lambda: ordered.searchsorted(small),
        "plain_spread": small.var,
        "pow": lambda: small**2,
        "progression_terms": lambda: rawt.linspace(0, 1, 9),
        "put": lambda: written(unsigned),
        "random_words": lambda: rawt.random.permutation(n * n, seed=0),
        "read_cells": lambda: x[mask] if x.backend == "dask" else x[few, few],
        "reduced_windows": lambda: x.flatten().sliding_window_view(300).sum(axis=1),
        "relu": x.relu,
        "repeat_cells": lambda: x.repeat(counts),
        "resized": lambda: image.interpolate((side + 9, side - 5)),
        "rsqrt": x.rsqrt,
        "sampled": lambda: image.grid_sample(points),
        "scatter_in_place": lambda: target.scatter_into_(at[:, :1], 1.0),
        "scatter_lanes": lambda: x.scatter_into(at, x, reduce="add"),
        "scattered": lambda: rawt.concat([x, x]).scatter(
            rawt.concat([at, at]), (n, n), reduce="add"
        ),
        "sigmoid": x.sigmoid,
        "silu": x.silu,
        "softmax_lanes": x.softmax,
        "softplus": x.softplus,
        "sorted_order": x.argsort,
        "sorted_values": x.sort,
        "sum_beyond_one": x.log_softmax,
        "sum_of_squares": lambda: rawt.linalg.vector_norm(x),
        "take_cells": lambda: flipped[unsigned, unsigned],
        "take_slices": lambda: x.take(few, axis=0),
        "threefry": mapped_draws if x.backend == "torch" else draws,
        "triangle": lambda: rawt.tril(x),
        "value_range": lambda: small.astype("int32"),
        "widened_product": lambda: narrow[:1] @ narrow.T,
        "write_cells": lambda: written(few),
    }
