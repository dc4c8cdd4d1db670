"""Each native kernel runs when kernels are on, and never when they are off."""

import pytest
from cases.kernels import kernel_calls
from support import assert_values

import rawt
from rawt._core.kernel import Kernel
from rawt._core.libraries import backend_named

# NumPy's kernels run on Dask's chunks.
ON_CHUNKS = {"convolve", "relu", "scatter_lanes", "random_words"}


def spy_on(library, monkeypatch, answers):
    kernels = backend_named("test", library).kernels

    def spy(name, native):
        def call(*args):
            result = native(*args)
            answers.append((name, result is not None))
            return result

        return call

    for kernel, native in kernels.items():
        monkeypatch.setitem(kernels, kernel, spy(kernel.name, native))
    return {kernel.name for kernel in kernels}


@pytest.mark.rawt_backends(skip=["strict", "jax-x64"])
@pytest.mark.thorough(on="jax")
def test_the_setting_decides_whether_kernels_run(backend, monkeypatch):
    answers, calls = [], kernel_calls(64)
    names = spy_on(backend.name, monkeypatch, answers)
    assert names
    if backend.name == "jax":
        names.remove("binned")  # without float64, all of a histogram is left to NumPy
    if backend.name == "dask":
        names |= ON_CHUNKS & spy_on("numpy", monkeypatch, answers)
        calls["best_of_lanes"]().to_numpy()
    for name in sorted(names):
        results = []
        for switch in (False, True):
            answers.clear()
            with rawt.config(native_kernels=switch):
                result = calls[name]()
            with rawt.config(native_kernels=not switch):  # a lazy result keeps its maker's setting
                results.append(result.to_numpy())
            assert (name, True) in answers if switch else not answers, name
        assert_values(*results)


def test_a_kernels_name_is_its_own():
    def relu(spec, x):
        return x

    with pytest.raises(ValueError, match="two kernels named relu"):
        Kernel(relu)
