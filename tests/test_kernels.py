"""Each native kernel runs when kernels are on, and never when they are off."""

import numpy as np
import pytest

import rawt
from rawt._backends import KNOWN, backend_named

CALLS = {
    "avg_pool": lambda x, at: x.avg_pool2d(2),
    "clip": lambda x, at: x.clip(0, 1),
    "conv": lambda x, at: x.conv2d(x[None, :, :2, :2]),
    "conv_transpose": lambda x, at: x.conv_transpose2d(x[:, None, :2, :2]),
    "in_place": lambda x, at: x.add_(x + x),
    "in_range": lambda x, at: x.take(at, axis=1),
    "max_pool": lambda x, at: x.max_pool2d(2),
    "put": lambda x, at: x.__setitem__(at, 0) or x,
    "relu": lambda x, at: x.relu(),
    "scatter": lambda x, at: x.scatter_into(at, 1, reduce="add"),
    "sigmoid": lambda x, at: x.sigmoid(),
    "softmax": lambda x, at: x.softmax(),
    "softplus": lambda x, at: x.softplus(),
}
KERNELS = {
    "numpy": "clip conv in_place in_range put relu scatter",
    "torch": """avg_pool conv conv_transpose in_place max_pool put relu scatter sigmoid softmax
        softplus""",
    "cupy": "in_place scatter",
    "jax": "conv scatter",
    "dask": "conv relu scatter",  # NumPy's, on each chunk
}


@pytest.mark.rawt_backends(skip=["strict", "jax-x64"])
@pytest.mark.parametrize("switch", [True, False])
def test_the_setting_decides_whether_kernels_run(switch, backend, monkeypatch):
    kernels = backend_named("test", "numpy" if backend.name == "dask" else backend.name).kernels
    names, answers = KERNELS[backend.name].split(), []
    assert set(KERNELS) == set(KNOWN)
    assert backend.name == "dask" or set(kernels) == set(names)

    def spy(name, kernel):
        def call(*args):
            answers.append((name, (result := kernel(*args)) is not None))
            return result

        return call

    for name, kernel in kernels.items():
        monkeypatch.setitem(kernels, name, spy(name, kernel))
    for name in names:
        x, at = backend.tensor(np.ones((2, 4, 4), "f4")), backend.tensor([1, 0, 1])
        answers.clear()
        with rawt.config(native_kernels=switch):
            result = CALLS[name](x, at)
        with rawt.config(native_kernels=not switch):  # a lazy result keeps its maker's setting
            result.to_numpy()
        assert (name, True) in answers if switch else not answers, name
