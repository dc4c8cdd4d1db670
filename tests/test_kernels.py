"""Each native kernel runs when kernels are on, and never when they are off."""

import numpy as np
import pytest

import rawt
from rawt._backends import backend_named

CALLS = {
    "avg_pool": lambda x, at: x.avg_pool2d(2),
    "clip": lambda x, at: x.clip(0, 1),
    "convolve": lambda x, at: x.conv2d(x[None, :, :2, :2]),
    "convolve_transposed": lambda x, at: x.conv_transpose2d(x[:, None, :2, :2]),
    "in_place": lambda x, at: x.add_(x + x),
    "known_in_range": lambda x, at: x.take(at, axis=1),
    "max_pool": lambda x, at: x.max_pool2d(2),
    "put": lambda x, at: x.__setitem__(at, 0) or x,
    "relu": lambda x, at: x.relu(),
    "scatter_lanes": lambda x, at: x.scatter_into(at, 1, reduce="add"),
    "sigmoid": lambda x, at: x.sigmoid(),
    "softmax_lanes": lambda x, at: x.softmax(),
    "softplus": lambda x, at: x.softplus(),
}


@pytest.mark.rawt_backends(skip=["strict", "jax-x64"])
@pytest.mark.parametrize("switch", [True, False])
def test_the_setting_decides_whether_kernels_run(switch, backend, monkeypatch):
    kernels = backend_named("test", "numpy" if backend.name == "dask" else backend.name).kernels
    names, answers = [kernel.name for kernel in kernels], []
    if backend.name == "dask":  # NumPy's, on each chunk
        names = ["convolve", "relu", "scatter_lanes"]

    def spy(name, kernel):
        def call(*args, **options):
            answers.append((name, (result := kernel(*args, **options)) is not None))
            return result

        return call

    for kernel, native in kernels.items():
        monkeypatch.setitem(kernels, kernel, spy(kernel.name, native))
    for name in names:
        x, at = backend.tensor(np.ones((2, 4, 4), "f4")), backend.tensor([1, 0, 1])
        answers.clear()
        with rawt.config(native_kernels=switch):
            result = CALLS[name](x, at)
        with rawt.config(native_kernels=not switch):  # a lazy result keeps its maker's setting
            result.to_numpy()
        assert (name, True) in answers if switch else not answers, name
