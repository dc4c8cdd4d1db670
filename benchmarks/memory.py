"""Peak memory and scaling on NumPy, whose allocations `tracemalloc` sees."""

import tracemalloc

import rawt

from .harness import Race, random, run
from .models import identity_grid

MIB = 2**20


def window_ops():
    kernel = random(32, 32, 3, 3)
    return {
        "conv2d": lambda x: x.conv2d(kernel, 1, 1),
        "conv_transpose2d": lambda x: x.conv_transpose2d(kernel, 2, 1),
        "max_pool2d with indices": lambda x: x.max_pool2d(3, 2, 1, return_indices=True),
        "avg_pool2d": lambda x: x.avg_pool2d(3, 2, 1),
        "avg_pool_reverse2d": lambda x: x.avg_pool_reverse2d(x.shape, 3, 1, 1),
    }


def working_memory(function, *args):
    """MiB at the peak, beyond the inputs and whatever the call leaves allocated."""
    tracemalloc.start()
    result = function(*args)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return (peak - kept) / MIB


def table():
    yield "| Work | Input, MiB | Working memory, MiB | With kernels off |\n|---|---|---|---|"
    t, u = random(2**24), random(2**24, seed=1)
    inputs = {"batch of 512": random(512, 32, 56, 56), "one image": random(1, 32, 1280, 1280)}
    calls = [
        (f"`{name}`, {label}", op, x)
        for name, op in window_ops().items()
        for label, x in inputs.items()
    ]
    twins = {
        "add_(u)": lambda t: t.add_(u),
        "add_(u, alpha=2)": lambda t: t.add_(u, alpha=2),
        "sigmoid_()": lambda t: t.sigmoid_(),
        "clip_(0, u)": lambda t: t.clip_(0, u),
        "less_(u)": lambda t: t.less_(u),
    }
    calls += [(f"`t.{name}`", twin, t) for name, twin in twins.items()]
    calls.append(("Fused chain", rawt.fuse(lambda t: (t * u + 1).tanh() * t), t))
    attend, heads = lambda x: x.attention(x, x), random(8, 8192, 64)
    calls.append(("`attention`, 8 heads of 8,192 tokens", attend, heads))
    calls.append(("Its gradient", rawt.grad(lambda x: attend(x).square().sum()), heads))
    for name, function, x in calls:
        peaks = []
        for native in (True, False):
            with rawt.config(native_kernels=native):
                peaks.append(working_memory(function, x))
        yield f"| {name} | {x.size * 4 / MIB:.0f} | {peaks[0]:.1f} | {peaks[1]:.1f} |"


def scaling(backend, rounds):
    """Ten times the input against ten calls on a tenth: 1.0 is linear."""
    large = random(1, 32, 4000, 200)
    tenth = large[:, :, :400].clone()
    grids = {x.shape[2]: identity_grid(x.shape[2:])[None] for x in (large, tenth)}
    resampling = {
        "interpolate": lambda x: x.interpolate((x.shape[2] * 3 // 2, 300)),
        "grid_sample": lambda x: x.grid_sample(grids[x.shape[2]]),
    }
    for name, op in (window_ops() | resampling).items():

        def ten_calls(op=op):
            return [op(tenth) for _ in range(10)][-1]

        yield run(
            Race(
                f"`{name}`, 10 times the input",
                "10 small calls",
                lambda op=op: op(large),
                ten_calls,
                None,
            ),
            rounds,
        )
