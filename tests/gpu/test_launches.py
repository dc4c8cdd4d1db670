"""How many kernels an op launches on CuPy, and that it does not wait for them."""

from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from cases import each_case
from cases.table import DTYPES, kind_of
from support import CUPY, on_backend

import rawt
from rawt._core.elementwise import Elementwise
from rawt._core.kernel import KERNELS
from rawt._program.running import engines

pytestmark = pytest.mark.rawt_backends(*CUPY)

# The primitives that call a kernel of CuPy's own. The rest give views or generate theirs.
CUPYS = "all any max min sum prod matmul argmax argmin sort argsort concat nonzero".split()
LIMITS = {
    **dict.fromkeys(["pad", "take", "take_along_axis", "gather"], 2),
    **{f"{op}{n}d": 2 for op in ("max_pool", "max_unpool", "avg_pool") for n in (1, 2, 3)},
    **{f"avg_pool_reverse{n}d": 2 for n in (1, 2, 3)},
    **{f"conv{n}d": 4 for n in (1, 2, 3)},
    **{f"conv_transpose{n}d": 4 for n in (1, 2, 3)},
    **dict.fromkeys(["softmax", "log_softmax"], 5),
    **dict.fromkeys(["layer_norm", "rms_norm", "group_norm"], 3),
    "batch_norm": 1,
    **dict.fromkeys(["scatter", "scatter_into"], 6),
}


def forget_plans():
    """A plan or a program keeps its kernel, counted or not."""
    engines._alive.clear()
    for op in KERNELS.values():
        if isinstance(op, Elementwise):
            op._plans.clear()


@pytest.fixture
def at_most(backend, monkeypatch):
    import cupy

    from rawt._backends.cupy import launching
    from rawt._backends.cupy.kernels import norms

    seen = SimpleNamespace(launches=0, waits=0)

    def counted(function, kind="launches"):
        def call(*args, **options):
            vars(seen)[kind] += 1
            return function(*args, **options)

        return call

    def kernel_for(*args, own=launching.kernel_for):
        kernel, arguments = own(*args)
        return counted(kernel), arguments

    monkeypatch.setattr(launching, "kernel_for", kernel_for)
    for name in ("_CENTRE_AND_SCALE", "_MOMENTS"):
        monkeypatch.setattr(norms, name, counted(getattr(norms, name)))
    forget_plans()
    monkeypatch.setattr(cupy.ndarray, "get", counted(cupy.ndarray.get, "waits"), raising=False)
    xp = rawt.empty(0)._spec.xp
    for name in CUPYS:
        monkeypatch.setattr(xp, name, counted(getattr(xp, name)))

    @contextmanager
    def block(launches):
        seen.launches = seen.waits = 0
        with rawt.config(check_values=False):
            yield seen
        assert seen.launches <= launches
        assert not seen.waits

    yield block
    forget_plans()


def test_the_counts_count(backend, at_most):
    t = backend.tensor([1.0, 2.0])
    with pytest.raises(AssertionError), at_most(9) as seen:
        (t.exp().sum() + 1).tolist()
    assert (seen.launches, seen.waits) == (3, 1)


@each_case(lambda case: "pointwise" in case.traits or case.op in LIMITS)
def test_an_op(case, backend, at_most, thorough):
    names = DTYPES if thorough else ["int8", "float16", "complex64"]
    for dtype in [name for name in names if kind_of(name) in case.kinds]:
        arguments = on_backend(backend, case.arguments(dtype))
        # Integers too long for float64 first lose their offset.
        loses_offset = dtype in ("int64", "uint64") and case.op.endswith(("softmax", "_norm"))
        with at_most(LIMITS.get(case.op, 1) + loses_offset):
            case.call(*arguments)


@pytest.mark.parametrize(
    ("call", "launches"),
    [
        ("x * at", 1),
        ("x.clip(at, x.T)", 1),
        ("at.add(at.T, alpha=3)", 1),
        ("x.add_(at, alpha=2)", 1),
        ("x.exp_()", 1),
        ("x.astype('uint8')", 1),
        ("rawt.fuse(lambda a, b: ((a * b + 1).sigmoid() * at, a > b))(x, x.T)", 1),
        ("x[::-1, at[0]]", 1),
        ("x.T[at[0], at[:, :1]]", 1),
        ("rawt.random.uniform((3, 5), 1, 2, seed=0, dtype='float16')", 2),
        ("rawt.random.normal((4, 4), x, 2, seed=0, step=at[0, 0], dtype='float64')", 2),
        ("rawt.random.integers((4, 4), at, 2**40, seed=0)", 1),
        ("x.normal_(1, 2, seed=0)", 2),
    ],
)
def test_mixed_dtypes_writes_keys_and_draws(call, launches, backend, at_most):
    tensors = {"x": backend.tensor(np.eye(4), "float32"), "at": backend.tensor(np.eye(4), "int8")}
    with at_most(launches):
        eval(call, {"rawt": rawt, **tensors})


def test_a_large_convolution_takes_few_tiles(backend, at_most, thorough):
    if not thorough:
        pytest.skip("it unfolds 58 million cells; run it with --thorough")
    x, kernel = rawt.ones((32, 64, 56, 56)), rawt.ones((64, 64, 3, 3))
    with at_most(12):
        result = x.conv2d(kernel, padding=1)
    assert result[-1, -1, :2, -2:].tolist() == [[384, 256], [576, 384]]


def test_a_run_in_a_program_is_one_launch(backend, at_most):
    values = np.linspace(-1, 1, 12).reshape(3, 4)
    x = backend.tensor(values)
    run = rawt.jit(lambda x, row, rate: rawt.where(x > 0, x * row.exp(), x.tanh() - rate).relu())
    row = x[0]
    run(x, row, 0.5)
    with at_most(1):
        result = run(x, row, -2.0)
    wanted = np.where(values > 0, values * np.exp(values[0]), np.tanh(values) + 2)
    np.testing.assert_allclose(result.to_numpy(), wanted)


@pytest.mark.parametrize(
    ("function", "launches"),
    [
        (lambda xp, x, y: xp.sum(xp.exp(x / 9) * y, axis=1), 1),
        (lambda xp, x, y: xp.sum((x[:, None] - x) ** 2, axis=(0, 2), keepdims=True), 1),
        (lambda xp, x, y: xp.max(xp.abs(x - y) - 99), 1),
        (lambda xp, x, y: xp.min(xp.where(x > 9, np.nan, x * y), axis=1), 1),
        (lambda xp, x, y: xp.any(x * y > 30, axis=0), 1),
        (lambda xp, x, y: xp.all(x > y, axis=1), 1),
        (lambda xp, x, y: xp.sum(xp.astype(x, "int8") * 10, axis=0), 1),
        (lambda xp, x, y: xp.max(xp.astype(x, "int64") - 2**62), 1),
        (lambda xp, x, y: xp.mean((x - y) ** 2), 2),
        (lambda xp, x, y: xp.prod(1 + (x - y) / 99, axis=0), 1),
        (lambda xp, x, y: xp.prod(xp.astype(x, "int64") * -2 + 1, axis=1), 1),
        (lambda xp, x, y: xp.argmin((x - y) ** 2, axis=1), 1),
        (lambda xp, x, y: xp.argmax(xp.where(x * y == 12, np.nan, x), axis=1), 1),
        (lambda xp, x, y: xp.argmax(xp.where(x > 0, -np.inf, x - np.inf), axis=1), 1),
        (lambda xp, x, y: xp.argmin(x >= y, axis=1), 1),
    ],
)
def test_a_reduction_is_fused_with_the_ops_before_it(function, launches, backend, at_most):
    """A mean's second launch divides the totals. Nothing of the input's size is stored."""
    import cupy

    given = np.arange(6000, dtype="float32").reshape(30, 200) % 13, np.arange(200, dtype="float32")
    given = given[0] * (np.arange(30)[:, None] > 0).astype("float32"), given[1] % 5
    tensors, run = list(map(backend.tensor, given)), rawt.jit(partial(function, rawt))
    with at_most(99):
        run(*tensors)
    pool = cupy.cuda.MemoryPool()
    with at_most(launches), cupy.cuda.using_allocator(pool.malloc):
        result = run(*tensors)
    assert pool.total_bytes() < given[0].nbytes / 4
    np.testing.assert_allclose(result.to_numpy(), function(np, *given), 1e-5, strict=True)


@pytest.mark.parametrize(
    ("shape", "axis"), [((70001,), None), ((2, 66000), 1), ((66001, 3), 0), ((300, 2, 250), (0, 2))]
)
@pytest.mark.parametrize("name", ["sum", "prod", "min", "any"])
def test_a_few_long_lanes_are_reduced_in_parts(name, shape, axis, backend, monkeypatch):
    """One block of threads would otherwise go through each."""
    from rawt._backends.cupy import reducing

    lengths = []

    def generated(*args, own=reducing.generated_reduction):
        def kernel(*arrays, **options):
            result = own(*args)(*arrays, **options)
            lengths.append(max(x.size for x in arrays) // result.size)
            return result

        return kernel

    def function(xp, x, y):
        terms = x * 2 + y if name != "any" else x + y < -99
        return getattr(xp, name)(terms, axis=axis)

    monkeypatch.setattr(reducing, "generated_reduction", generated)
    x, y = np.random.default_rng(0).integers(-9, 9, shape), np.ones(shape[-1], "int64")
    x.flat[-1] = -999
    result = rawt.jit(partial(function, rawt))(backend.tensor(x), backend.tensor(y))
    np.testing.assert_array_equal(result.to_numpy(), function(np, x, y), strict=True)
    assert max(lengths) < 2048


def filtered(matrix, table, picks):
    def step(x, pick):
        x = rawt.linalg.solve(matrix, x + table[pick]) + rawt.linalg.cholesky(matrix)[0, 0]
        return rawt.cond(x[0] > 9, lambda: x - 9, lambda: x * 2), x[1]

    return rawt.scan(step, table[0], picks)[1]


def test_a_scan_waits_only_for_its_checks_at_the_end(backend, at_most):
    given = [np.diag([4.0, 1]), np.arange(6.0).reshape(3, 2), np.arange(40) % 3]
    tensors, run = list(map(backend.tensor, given)), rawt.jit(filtered)
    with at_most(1000):
        run(*tensors)
    with pytest.raises(AssertionError), at_most(1000) as seen, rawt.config(check_values=True):
        result = run(*tensors)
    assert seen.waits == 1
    np.testing.assert_allclose(result.to_numpy(), filtered(*map(rawt.wrap, given)).to_numpy())
    with pytest.raises(IndexError, match="out of range"):
        run(*tensors[:2], tensors[2] + 1)
    for diagonal in ([4.0, 0], [4.0, -1]):
        with pytest.raises(rawt.LinAlgError):
            run(backend.tensor(np.diag(diagonal)), *tensors[1:])


def test_a_run_with_more_arrays_than_a_kernel_takes(backend):
    arrays = [backend.tensor(np.full((2, 2), n, "int32")) for n in range(150)]
    assert rawt.jit(sum)(arrays).tolist() == [[149 * 75] * 2] * 2
