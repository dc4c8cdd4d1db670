"""Input that fails a value check, under each of the libraries' compilers and transforms."""

import re
import warnings
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest
import torch

import rawt
from rawt import linalg, random

NAN, INF = float("nan"), float("inf")


class Check(NamedTuple):
    """`function(x, given)`, where `x` is `X`, passes for `good` and fails for `bad`."""

    function: Any
    good: Any
    bad: Any
    error: type
    words: str


def written(x, key):
    y = x.clone()
    y[key] = 7.0
    return y


X = np.float32([[1, 2, 3], [4, 5, 7]])
RANGE = (IndexError, "out of range")
REGULAR, SINGULAR, ENDLESS = [[2.0, 1], [1, 2]], [[1.0, 2], [2, 4]], [[1.0, 0], [INF, 1]]
SINGULARITY, FINITE = (rawt.LinAlgError, "singular"), (rawt.LinAlgError, "inf or NaN")
INDEFINITE = (rawt.LinAlgError, "positive definite")
CHECKS = {
    "cholesky": Check(lambda x, a: linalg.cholesky(a), REGULAR, [[1.0, 2], [2, 1]], *INDEFINITE),
    "label": Check(lambda x, i: x.repeat(167, axis=1).cross_entropy(i), [0, 9], [0, -100], *RANGE),
    "write": Check(lambda x, i: written(x, (slice(None), i)), [0, -1], [0, 3], *RANGE),
    "integer-take": Check(lambda x, i: x.astype("int32").take(i, axis=1), [0, 2], [0, 3], *RANGE),
    "take": Check(lambda x, i: x.take(i, axis=0), [0, -2], [0, -3], *RANGE),
    "two-indices": Check(lambda x, i: x[i // 3, i], [0, 2], [0, 3], *RANGE),
    "two-indices-write": Check(lambda x, i: written(x, (i, i * 0)), [0, 1], [0, 2], *RANGE),
    "take_along_axis": Check(lambda x, i: x.take_along_axis(i), [[0], [2]], [[0], [-4]], *RANGE),
    "gather": Check(lambda x, i: x.gather(i), [[0, 1]], [[0, 2]], *RANGE),
    "scatter": Check(lambda x, i: x.scatter(i, (2, 3)), [[0, 1]], [[0, 2]], *RANGE),
    "scatter-add": Check(
        lambda x, i: x.scatter_into(i, 1.0, reduce="add"), [[0], [2]], [[0], [3]], *RANGE
    ),
    "one_hot": Check(lambda x, i: i.one_hot(3), [0, 2], [0, 3], *RANGE),
    "high-label": Check(lambda x, i: x.cross_entropy(i), [0, 2], [0, 3], *RANGE),
    "unpool": Check(
        lambda x, i: rawt.max_unpool1d(x[None, :, :1], i, 2), [[[0], [1]]], [[[0], [2]]], *RANGE
    ),
    "sorter": Check(
        lambda x, i: rawt.searchsorted(x[0], x[1], sorter=i), [0, 1, 2], [0, 1, 7], *RANGE
    ),
    "fraction": Check(lambda x, v: x.astype("int32").clip(v), 2.0, 2.5, ValueError, "clip"),
    "pow": Check(lambda x, n: x[0].astype("int32") ** n, [1, 2, 0], [1, -2, 0], ValueError, "neg"),
    "inv": Check(lambda x, a: linalg.inv(a), REGULAR, SINGULAR, *SINGULARITY),
    "solve": Check(lambda x, a: linalg.solve(a, x), REGULAR, SINGULAR, *SINGULARITY),
    "matrix_power": Check(lambda x, a: linalg.matrix_power(a, -2), REGULAR, SINGULAR, *SINGULARITY),
    "solve_triangular": Check(
        lambda x, a: linalg.solve_triangular(a, x),
        REGULAR,
        [[1.0, 0], [1, 0]],
        rawt.LinAlgError,
        "zero on its diagonal",
    ),
    "lu_factor": Check(lambda x, a: linalg.lu_factor(a)[0], REGULAR, ENDLESS, *FINITE),
    "lu_solve": Check(
        lambda x, a: linalg.lu_solve(linalg.lu_factor(a), x), REGULAR, SINGULAR, *SINGULARITY
    ),
    "expm": Check(
        lambda x, a: linalg.expm(a), REGULAR, [[-1e30, 0], [0, 1]], rawt.LinAlgError, "squarings"
    ),
    "svdvals": Check(lambda x, a: linalg.svdvals(a), REGULAR, ENDLESS, *FINITE),
    "eigvalsh": Check(lambda x, a: linalg.eigvalsh(a), REGULAR, ENDLESS, *FINITE),
    "pinv": Check(lambda x, a: linalg.pinv(a), REGULAR, ENDLESS, *FINITE),
    "matrix_rank": Check(lambda x, a: linalg.matrix_rank(a), REGULAR, ENDLESS, *FINITE),
    "lstsq": Check(lambda x, a: linalg.lstsq(a, x)[0], REGULAR, ENDLESS, *FINITE),
    "q": Check(lambda x, q: x.quantile(q), [0.5, 1], [0.5, 50], ValueError, "from 0 to 1"),
    "weights": Check(
        lambda x, w: x.quantile(0.5, 1, method="inverted_cdf", weights=w),
        [1.0, 2, 1],
        [1.0, -2, 4],
        ValueError,
        "not negative",
    ),
    "xp": Check(lambda x, p: x.interp(p, x[0]), [0.0, 2, 9], [0.0, 9, 2], ValueError, "ascend"),
    "edges": Check(lambda x, e: x.histogram(e)[0], [0.0, 2, 9], [0.0, 9, 2], ValueError, "ascend"),
    "weighted": Check(
        lambda x, e: x.histogram(e, weights=x)[0], [0.0, 2, 9], [0.0, 9, 2], ValueError, "ascend"
    ),
    "range": Check(lambda x, v: v.histogram(2)[0], [0.0, 2], [0.0, NAN], ValueError, "histogram"),
    "uniform": Check(
        lambda x, v: random.uniform(2, v, 1.0, seed=0), [0.0, 0], [0.0, 2], ValueError, "low <"
    ),
    "normal": Check(
        lambda x, v: random.normal(2, 0.0, v, seed=0), [1.0, 0], [1.0, -1], ValueError, "std"
    ),
    "exponential": Check(
        lambda x, v: random.exponential(2, v, seed=0), [1.0, 0], [1.0, -1], ValueError, "scale"
    ),
    "bernoulli": Check(
        lambda x, p: random.bernoulli(2, p, seed=0, dtype="float32"),
        [1.0, 0],
        [1.0, 2],
        ValueError,
        "from 0 to 1",
    ),
    "truncated_normal": Check(
        lambda x, v: random.truncated_normal(2, v, 3, seed=0),
        [1.0, 2],
        [1.0, 4],
        ValueError,
        "low <",
    ),
    "multivariate_normal": Check(
        lambda x, a: random.multivariate_normal(2, x[:, 0], a, seed=0),
        REGULAR,
        [[1.0, 2], [2, 1]],
        ValueError,
        "semidefinite",
    ),
    "integers": Check(
        lambda x, n: random.integers(2, 0, n, seed=0), [1, 5], [0, 5], ValueError, "low <"
    ),
    "categorical": Check(
        lambda x, v: random.categorical(v, seed=0), [1.0, 0], [1.0, NAN], ValueError, "logits"
    ),
    "choice": Check(
        lambda x, p: random.choice(2, 3, p=p, seed=0), [1.0, 2], [1.0, -2], ValueError, "p must"
    ),
    "bool-take": Check(lambda x, i: (x > 2)[:, i], [0, 2], [0, 3], *RANGE),
    "byte-write": Check(lambda x, i: written(x.astype("uint8"), (i, i)), [0, 1], [0, 2], *RANGE),
    "byte-scatter": Check(
        lambda x, i: x.astype("int8").scatter(i, (2, 3)), [[0, 1]], [[0, 2]], *RANGE
    ),
    "bool-one_hot": Check(lambda x, i: i.one_hot(3, dtype="bool"), [0, 2], [0, 3], *RANGE),
    "byte-pow": Check(
        lambda x, n: x.astype("int8") ** n.astype("int8"), 2, -2, ValueError, "negative"
    ),
    "byte-q": Check(
        lambda x, q: x.astype("uint8").quantile(q, method="lower"), 0.5, 2.0, ValueError, "0 to 1"
    ),
    "lstsq-rank": Check(lambda x, a: linalg.lstsq(a, x)[2], REGULAR, ENDLESS, *FINITE),
    "integer-edges": Check(
        lambda x, e: x.astype("int32").histogram(e)[0], [0, 2, 9], [0, 9, 2], ValueError, "ascend"
    ),
    "edges-of-integers": Check(
        lambda x, e: x.astype("int32").histogram(e)[0], [0.0, 2, 9], [0.0, 9, 2], ValueError, "asc"
    ),
    "integer-xp": Check(
        lambda x, p: x.astype("int32").interp(p, x[0]), [0, 2, 9], [0, 9, 2], ValueError, "ascend"
    ),
    "mask": Check(
        lambda x, p: random.bernoulli(2, p, seed=0), [1.0, 0], [1.0, 2], ValueError, "0 to 1"
    ),
    "step": Check(lambda x, s: random.uniform(2, seed=0, step=s), 3, -3, ValueError, "step"),
}
QUICK = ("cholesky", "label", "write", "integer-take", "take", "mask")


def arrays(check, convert):
    narrow = {"f": np.float32, "i": np.int32}
    good, bad = np.array(check.good), np.array(check.bad)
    return [convert(x.astype(narrow[x.dtype.kind])) for x in (X, good, bad)]


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, given):
        return self.function(x, given)


def second_of_batch(vmap, stack, f, good):
    return lambda x, given: vmap(f, (None, 0))(x, stack([good, given]))[1]


def beside_gradient(grad, f):
    return lambda x, given: grad(lambda x: (x.sum(), f(x, given)), has_aux=True)(x)[1]


def compiled(f, backend="aot_eager"):
    return torch.compile(f, fullgraph=True, backend=backend)


# How to transform a function, and whether rawt's own error comes through.
ON_TORCH = {
    "vmap": (lambda f, x, good: second_of_batch(torch.vmap, torch.stack, f, good), True),
    "grad": (lambda f, x, good: beside_gradient(torch.func.grad, f), True),
    "compile": (lambda f, x, good: compiled(f), True),
    "export": (lambda f, x, good: torch.export.export(Module(f), (x, good)).module(), False),
    "compiled-vmap": (
        lambda f, x, good: compiled(second_of_batch(torch.vmap, torch.stack, f, good)),
        True,
    ),
    "inductor": (lambda f, x, good: compiled(f, "inductor"), True),
}
ON_JAX = {
    "vmap": (lambda f, good: second_of_batch(jax.vmap, jax.numpy.stack, f, good), True),
    "grad": (lambda f, good: beside_gradient(jax.grad, f), True),
    "jit": (lambda f, good: jax.jit(f), False),
    "jit-vmap": (
        lambda f, good: jax.jit(second_of_batch(jax.vmap, jax.numpy.stack, f, good)),
        False,
    ),
}


def pytest_generate_tests(metafunc):
    thorough = metafunc.config.getoption("--thorough")
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", CHECKS if thorough else QUICK)
    if "way" in metafunc.fixturenames:
        ways = list(ON_TORCH if "torch" in metafunc.function.__name__ else ON_JAX)
        metafunc.parametrize("way", ways if thorough else ways[:4])


def on_numpy(check):
    return rawt.portable(check.function)(*arrays(check, np.asarray)[:2])


@pytest.mark.usefixtures("fresh_compiler")
@pytest.mark.filterwarnings("ignore:`torch.jit.script_method` is deprecated")  # within Inductor
def test_torch_raises(name, way):
    check, (transform, is_own) = CHECKS[name], ON_TORCH[way]
    if way == "inductor" and name not in (*QUICK, "svdvals", "pow", "xp"):
        pytest.skip("Inductor takes a sample")
    x, good, bad = arrays(check, torch.as_tensor)
    f = transform(rawt.portable(check.function), x, good)
    np.testing.assert_allclose(f(x, good), on_numpy(check), rtol=1e-4, atol=1e-5)
    with pytest.raises(check.error if is_own else RuntimeError, match=check.words):
        f(x, bad)


def test_jax_raises(name, way):
    check, (transform, is_own) = CHECKS[name], ON_JAX[way]
    x, good, bad = arrays(check, jax.numpy.asarray)
    f = transform(rawt.portable(check.function), good)
    np.testing.assert_allclose(f(x, good), on_numpy(check), rtol=1e-4, atol=1e-5)
    with pytest.raises(check.error if is_own else (RuntimeError, ValueError), match=check.words):
        jax.block_until_ready(f(x, bad))


def assert_nan_or_raises(program, x, bad, check):
    """A result that has no NaN must raise. An error names the check, or at least the op."""
    try:
        result = np.asarray(program(x, bad))
    except (RuntimeError, ValueError) as error:
        assert re.search(rf"\[\w+: .*({check.words}|failed a value check)", str(error))
    else:
        assert np.isnan(result).any()


def test_an_exported_jax_program_gives_nan_or_raises(name):
    check = CHECKS[name]
    x, good, bad = arrays(check, jax.numpy.asarray)
    f = jax.jit(rawt.portable(check.function))
    np.testing.assert_allclose(f(x, good), on_numpy(check), rtol=1e-4, atol=1e-5)
    program = jax.export.deserialize(jax.export.export(f)(x, good).serialize())
    assert_nan_or_raises(program.call, x, bad, check)
    np.testing.assert_allclose(program.call(x, good), on_numpy(check), rtol=1e-4, atol=1e-5)


def test_a_jax_program_on_several_devices_gives_nan_or_raises(name):
    check, mesh = CHECKS[name], jax.sharding.Mesh(jax.devices("cpu")[:2], ("a",))

    def in_halves(*rows):
        parts = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("a"))
        return jax.device_put(np.stack(rows), parts)

    x, good, bad = arrays(check, np.asarray)
    f = jax.jit(jax.vmap(rawt.portable(check.function), (None, 0)))
    assert_nan_or_raises(f, x, in_halves(good, bad), check)
    np.testing.assert_allclose(f(x, in_halves(good, good))[1], on_numpy(check), 1e-4, 1e-5)


def test_an_exported_jax_gradient_is_nan(name):
    check = CHECKS[name]
    x, good, bad = arrays(check, jax.numpy.asarray)
    f = jax.jit(jax.grad(rawt.portable(lambda x, given: (check.function(x, given) * 1.0).sum())))
    if not f(x, good).any():
        pytest.skip("the result has no gradient for x")
    program = jax.export.export(f)(x, good)
    np.testing.assert_allclose(program.call(x, good), f(x, good), rtol=1e-5)
    assert_nan_or_raises(program.call, x, bad, check)


def test_an_exported_loop_raises_only_at_bad_input():
    def total(indices):
        return jax.lax.scan(lambda t, i: (t + rows(np.uint8(X) + t, i)[0], None), zero, indices)[0]

    zero = jax.numpy.uint8(0)
    program = jax.export.export(jax.jit(total))(np.int32([0, 0]))
    assert program.call(np.int32([0, 1])) == 6
    with pytest.raises((RuntimeError, ValueError), match="out of range"):
        program.call(np.int32([0, 2])).block_until_ready()


def test_only_a_result_without_nan_needs_a_kernel_of_the_platform():
    def exported(x, *platforms):
        return jax.export.export(jax.jit(lambda *a: rows(*a)), platforms=platforms)(
            x, np.int32([0])
        )

    assert "custom_call" not in exported(X, "cpu", "cuda", "tpu").mlir_module()
    both = exported(X > 2, "cpu", "cuda")
    assert both.call(X > 2, np.int32([0])).tolist() == [[False, False, True]]
    with pytest.raises((RuntimeError, ValueError), match="out of range"):
        both.call(X > 2, np.int32([2])).block_until_ready()
    with pytest.raises(rawt.BackendError, match="check_values=False"):
        exported(X > 2, "tpu")
    with rawt.config(check_values=False):
        assert "custom_call" not in exported(X > 2, "tpu").mlir_module()


def test_every_check_raises_under_vmap():
    """The quickest transform, so the quick run takes every row."""
    for check in CHECKS.values():
        x, good, bad = arrays(check, torch.as_tensor)
        with pytest.raises(check.error, match=check.words):
            second_of_batch(torch.vmap, torch.stack, rawt.portable(check.function), good)(x, bad)


@rawt.portable
def rows(x, indices):
    return x[indices]


def test_a_symbolic_size_is_checked():
    batch = {0: torch.export.Dim("batch")}
    example = (torch.ones(4, 2), torch.tensor([0]))
    program = torch.export.export(Module(rows), example, dynamic_shapes=[batch, None]).module()
    assert program(torch.eye(6, 2), torch.tensor([-6])).tolist() == [[1, 0]]
    with pytest.raises(RuntimeError, match="out of range"):
        program(torch.eye(3, 2), torch.tensor([-4]))

    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 2"), "float32")
    program = jax.export.export(jax.jit(rows))(shape, np.int32([0]))
    assert program.call(np.eye(6, 2, dtype="f"), np.int32([-6])).tolist() == [[1, 0]]
    assert np.isnan(program.call(np.eye(3, 2, dtype="f"), np.int32([-4]))).all()


def test_onnx_runtime_raises(thorough):
    check = CHECKS["one_hot"]
    (x, good, bad), f = arrays(check, torch.as_tensor), rawt.portable(check.function)
    if not thorough:
        pytest.skip("the exporter is slow to load")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # from within the exporter
        program = torch.onnx.export(Module(f).eval(), (x, good), verbose=False)
    assert program(x, good)[0].tolist() == [[1, 0, 0], [0, 0, 1]]
    with pytest.raises(Exception, match="out of data bounds"):
        program(x, bad)


def test_only_the_branch_that_is_taken_is_checked():
    f = jax.jit(lambda i: jax.lax.cond(i < 2, lambda: rows(jax.numpy.asarray(X), i), lambda: X[0]))
    assert [f(np.int32(i)).tolist() for i in (1, 5)] == [[4, 5, 7], [1, 2, 3]]
    with pytest.raises((RuntimeError, ValueError), match="out of range"):
        f(np.int32(-5)).block_until_ready()


def test_a_float_total_over_several_devices_is_nan():
    """If one device raised, the other would wait for it until XLA ended the process."""
    mesh, parts = jax.sharding.Mesh(jax.devices("cpu")[:2], ("a",)), jax.sharding.PartitionSpec("a")
    total = jax.jit(lambda i: rows(jax.numpy.asarray(X), i).sum())
    good, bad = (
        jax.device_put(np.int32(i), jax.sharding.NamedSharding(mesh, parts))
        for i in ([0, 1], [0, 2])
    )
    assert total(good) == 22
    assert np.isnan(total(bad))


def test_a_uint32_that_int32_cannot_hold_raises_under_jit():
    add = jax.jit(rawt.portable(lambda first, second: first + second))
    assert add(np.uint32([5]), np.int32([-7])).tolist() == [-2]
    with pytest.raises((RuntimeError, ValueError), match="meets a signed integer"):
        add(np.uint32([2**31]), np.int32([1])).block_until_ready()


def test_a_gradient_alone_is_checked():
    loss = rawt.portable(lambda x, labels: x.cross_entropy(labels).sum())
    with pytest.raises((RuntimeError, ValueError), match="out of range"):
        jax.jit(jax.grad(loss))(X, np.int32([0, -2])).block_until_ready()


def test_checks_that_are_off_leave_nothing_in_the_program():
    def programs():
        lowered = jax.jit(lambda x, i: rows(x, i)).lower(X, np.int32([0]))
        exported = torch.export.export(Module(rows), (torch.ones(2), torch.tensor([0])))
        return ["callback" in lowered.as_text(), "_assert_async" in str(exported)]

    assert programs() == [True, True]
    with rawt.config(check_values=False):
        assert programs() == [False, False]
