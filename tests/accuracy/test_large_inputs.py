"""Every op on large inputs: contiguous and strided, clean and with NaN and inf among the cells."""

import numpy as np
import pytest
import torch
from cases import CASES, creation, large
from cases.table import Data, kind_of, leaves, map_leaves
from support import SHARED_MEMORY, assert_matches_oracle, awkward

import rawt

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Off NumPy, it is these ops whose generic code changes most with the size.
REDUCTIONS = """sum prod mean var std max min argmax argmin sort argsort top_k logsumexp softmax
    cumulative_sum linalg.vector_norm scatter max_pool2d"""


@pytest.fixture(autouse=True)
def several_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def spoilt(case, dtype, strays, seed):
    """The case's arguments, with each stray value in a few cells of every float input."""
    rng = np.random.default_rng(seed)

    def make(data):
        host = data.make(rng, dtype)
        # Whether a kernel's inf meets the zeros of the padding is unspecified.
        if not (case.op.startswith("conv") and data is case.args[1]):
            for stray in strays:
                places = [0, -1, *rng.integers(host.size, size=4)]
                host.flat[rng.choice(places, 2)] = stray
        return host

    return map_leaves(make, (case.args, case.options), Data)


def variants(case, backend, thorough):
    """A dtype, and the stray values to put in."""
    if "f" in case.kinds:
        yield "float32" if backend.label != "jax-x64" else "float64", []
        if "finite" not in case.traits:
            for strays in [[np.nan], [np.inf, -np.inf], [np.inf, -np.nan]] * (1 + 3 * thorough):
                yield "float32" if backend.label != "jax-x64" else "float64", strays
    if thorough or "f" not in case.kinds or backend.name in ("numpy", "torch"):
        for dtype in ("int32", "float64")[: 1 + thorough]:
            if kind_of(dtype) in case.kinds and backend.supports(dtype):
                yield dtype, []


@pytest.mark.thorough(on="strict")
@pytest.mark.thorough(on=("dask", "jax"), except_ops=REDUCTIONS)
@pytest.mark.thorough(on=("numpy", "torch"), native_kernels=False, except_ops=REDUCTIONS)
@pytest.mark.sampled(jax=1, torch=2)
@pytest.mark.parametrize("case", large.CASES, ids=[case.op for case in large.CASES])
def test_large_input(case, backend, native_kernels, thorough):
    for seed, (dtype, strays) in enumerate(variants(case, backend, thorough)):
        arguments = spoilt(case, dtype, strays, seed)
        expected = case.expected(*arguments)
        layouts = [backend.array, lambda host: awkward(backend, host)]
        for place in layouts[: 1 + (backend.label in SHARED_MEMORY)]:
            print(dtype, strays, "strided" * (place is layouts[1]))
            placed = map_leaves(place, arguments, np.ndarray)
            assert_matches_oracle(case, backend, dtype, case.call(*placed), expected)


def test_every_op_that_reads_an_array_has_a_large_case():
    makers = {case.op for case in creation.CASES} - {"tril", "triu"}
    assert {case.op for case in large.CASES} == {case.op for case in CASES} - makers
    for case in large.CASES:
        inputs = [np.prod(data.shape) for data in leaves(case.args, Data)]
        assert max(inputs) > 1000 or np.prod(inputs) > 10_000, case.op


@pytest.mark.parametrize("size", [17, 4095, 4096, 70_001])
def test_one_nan_is_found_wherever_it_lies(size, backend):
    for place in {0, 1, 7, 8, 15, 16, size // 2, size - 2, size - 1}:
        host = np.zeros(size, np.float32)
        host[place] = np.nan
        t = backend.tensor(host)
        assert [t.argmax().item(), t.argmin().item()] == [place] * 2
        for result in (t.max(), t.min(), rawt.linalg.vector_norm(t, ord=np.inf), t.logsumexp()):
            assert np.isnan(result.item())


def test_long_ranges_and_large_identities(backend):
    count = 100_003
    for made, expected in [
        (rawt.arange(-5, 3 * count, 3), np.arange(-5, 3 * count, 3)),
        (rawt.arange(0.1, count * 0.1, 0.1), np.arange(0.1, count * 0.1, 0.1)),
        (rawt.linspace(1, 7, count), np.linspace(1, 7, count)),
        (rawt.fft.fftfreq(count), np.fft.fftfreq(count)),
        (rawt.eye(131, 517, k=400), np.eye(131, 517, 400)),
    ]:
        np.testing.assert_allclose(made.to_numpy(), expected, rtol=3e-7)
