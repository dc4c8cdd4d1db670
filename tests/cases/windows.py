"""Convolution and pooling. The oracles are PyTorch's own functions, in float64."""

import numpy as np
import torch
import torch.nn.functional as F

from .table import Case, Data, fixed

SIZES = {1: (7,), 2: (5, 6), 3: (4, 3, 5)}


def per_axis(value, rank):
    return [value] * rank if isinstance(value, int) else list(value)


def pairs_for(padding, sizes, kernel, stride, dilation):
    rank = len(sizes)
    if padding == "valid":
        return [(0, 0)] * rank
    if not isinstance(padding, str):
        return [(p, p) if isinstance(p, int) else p for p in per_axis(padding, rank)]
    pairs = []
    for n, k, s, d in zip(sizes, *(per_axis(v, rank) for v in (kernel, stride, dilation))):
        total = max((-(-n // s) - 1) * s + (k - 1) * d + 1 - n, 0)
        pairs.append((total // 2, total - total // 2)[:: 1 if padding == "same" else -1])
    return pairs


def torch_widths(pairs):
    return [width for pair in pairs[::-1] for width in pair]


def wide(x):
    return (
        None if x is None else torch.from_numpy(x.astype(complex if x.dtype.kind == "c" else float))
    )


def back(result, like):
    """Integer results are exact in float64, and wrap on the way back."""
    return (
        result.numpy().astype(np.int64).astype(like.dtype)
        if like.dtype.kind in "biu"
        else result.numpy()
    )


def conv(x, kernel, stride=1, padding=0, dilation=1, groups=1, bias=None):
    rank = kernel.ndim - 2
    pairs = pairs_for(padding, x.shape[-rank:], kernel.shape[2:], stride, dilation)
    padded = F.pad(wide(x), torch_widths(pairs))
    return back(
        getattr(F, f"conv{rank}d")(padded, wide(kernel), wide(bias), stride, 0, dilation, groups), x
    )


def conv_transpose(
    x, kernel, stride=1, padding=0, output_padding=0, dilation=1, groups=1, bias=None
):
    rank = kernel.ndim - 2
    full = getattr(F, f"conv_transpose{rank}d")(
        wide(x), wide(kernel), None, stride, 0, 0, groups, dilation
    )
    full = F.pad(full, torch_widths([(0, extra) for extra in per_axis(output_padding, rank)]))
    if padding in ("same", "same_lower"):
        totals = [
            m - n * s
            for m, n, s in zip(full.shape[-rank:], x.shape[-rank:], per_axis(stride, rank))
        ]
        leads = [(max(total, 0) + (padding == "same_lower")) // 2 for total in totals]
        pairs = [(lead, total - lead) for lead, total in zip(leads, totals)]
    else:
        pairs = pairs_for(padding, x.shape[-rank:], 1, 1, 1)
    result = F.pad(full, [-width for width in torch_widths(pairs)])
    return back(result if bias is None else result + wide(bias).reshape(-1, *[1] * rank), x)


def max_pool(rank):
    def oracle(x, *args, return_indices=False, **options):
        values, indices = getattr(F, f"max_pool{rank}d")(
            wide(x), *args, return_indices=True, **options
        )
        return (back(values, x), indices.numpy()) if return_indices else back(values, x)

    return oracle


def by_parts(function):
    def oracle(x, *args, **options):
        real, imag = (function(wide(part), *args, **options).numpy() for part in (x.real, x.imag))
        return real + 1j * imag if x.dtype.kind == "c" else real

    return oracle


def avg_pool_reverse(rank):
    def adjoint(x, input_shape, *args, **options):
        source = torch.zeros(input_shape, dtype=x.dtype, requires_grad=True)
        return torch.autograd.grad(
            getattr(F, f"avg_pool{rank}d")(source, *args, **options), source, x
        )[0]

    return by_parts(adjoint)


def max_unpool(x, indices, output_size):
    result = np.zeros((*x.shape[:2], np.prod(output_size)), x.dtype)
    for at in np.ndindex(x.shape):
        result[(*at[:2], indices[at])] = x[at]
    return result.reshape(*x.shape[:2], *output_size)


def cases_of_rank(n):
    x, taps = Data(2, 4, *SIZES[n]), (3, 2, 2)[:n]
    average = by_parts(getattr(F, f"avg_pool{n}d"))
    pooled = Data(2, 1, *[(size + 1) // 2 for size in SIZES[n]])
    small = (2, 1, *[2] * n)
    return [
        Case(f"conv{n}d", x, Data(3, 4, *taps), 2, 1, oracle=conv),
        Case(
            f"conv{n}d",
            x,
            Data(6, 2, *taps),
            padding="same",
            dilation=2,
            groups=2,
            bias=Data(6),
            oracle=conv,
        ),
        Case(
            f"conv_transpose{n}d",
            x,
            Data(4, 1, *taps),
            2,
            1,
            output_padding=1,
            groups=2,
            bias=Data(2),
            oracle=conv_transpose,
        ),
        Case(f"max_pool{n}d", x, 2, oracle=max_pool(n), kinds="biuf"),
        Case(
            f"max_pool{n}d",
            x,
            3,
            2,
            1,
            ceil_mode=True,
            return_indices=True,
            oracle=max_pool(n),
            kinds="biuf",
            gives="same int64",
        ),
        Case(
            f"max_unpool{n}d",
            Data(*small),
            fixed(np.arange(2 ** (n + 1)).reshape(small) % 3),
            (3,) * n,
            oracle=max_unpool,
        ),
        Case(f"avg_pool{n}d", x, 3, 2, 1, ceil_mode=True, oracle=average, gives="float"),
        Case(
            f"avg_pool_reverse{n}d",
            pooled,
            (2, 1, *SIZES[n]),
            3,
            2,
            1,
            count_include_pad=False,
            oracle=avg_pool_reverse(n),
            gives="float",
        ),
    ]


CASES = [
    *[case for rank in SIZES for case in cases_of_rank(rank)],
    Case("conv2d", Data(2, 5, 6), Data(3, 2, 2, 3), (1, 2), [(2, 0), (1, 3)], oracle=conv),
    Case("conv2d", Data(0, 2, 5, 6), Data(3, 2, 2, 3), oracle=conv),
    Case("conv2d", Data(1, 3, 5, 6), Data(3, 1, 3, 3), 2, "same_lower", groups=3, oracle=conv),
    Case("conv_transpose1d", Data(2, 4), Data(2, 3, 2), 3, "same", oracle=conv_transpose),
    Case("max_pool1d", Data(2, 9), 3, 1, dilation=2, oracle=max_pool(1), kinds="biuf"),
    Case(
        "avg_pool2d",
        Data(2, 5, 6),
        3,
        2,
        1,
        count_include_pad=False,
        oracle=by_parts(F.avg_pool2d),
        gives="float",
    ),
]
