"""Each elementwise function against its true value, cell by cell, over the whole range."""

import operator
from functools import cache, partial

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from cases.table import numpy_dtype
from compiling import as_if
from exact import assert_within, every_half, info_of, samples, true_values
from support import reads_values

import rawt

pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")


def far_exp(x):
    """mpmath would work out every digit of the exponent of exp(1e308)."""
    return mp.exp(mp.mpc(min(max(x.real, -2000), 2000), x.imag) if x.imag else clipped(x.real))


def clipped(x):
    return mp.mpf(min(max(x, -2000), 2000))


def tamed(function, part):
    """`function` with the part that it grows or settles along held to where a float can tell."""

    def call(z):
        if isinstance(z, mp.mpf):
            return function(clipped(z) if part == "real" else z)
        return function(mp.mpc(**{"real": z.real, "imag": z.imag, part: clipped(getattr(z, part))}))

    return call


def power(base, exponent):
    if not base:
        return mp.mpf(1 if not exponent else 0 if exponent.real > 0 else mp.inf)
    if isinstance(base, mp.mpc):
        return far_exp(exponent * mp.log(base))
    if base < 0 and exponent % 1:
        return mp.nan
    return far_exp(exponent * mp.log(abs(base))) * (-1 if base < 0 and exponent % 2 else 1)


def logaddexp(a, b):
    return max(a, b) + mp.log1p(far_exp(-abs(mp.fsub(a, b, exact=True))))


def is_pole(x):
    return x <= 0 and x == mp.floor(x)


def digamma(x):
    """mpmath would count its way up from a negative number."""
    return mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


UNARY = {
    **{name: tamed(getattr(mp, name), "real") for name in "exp expm1 sinh cosh tanh".split()},
    **{name: tamed(getattr(mp, name), "imag") for name in "sin cos tan".split()},
    **{name: getattr(mp, name) for name in "log log1p log10 sqrt sign".split()},
    **{name: getattr(mp, name) for name in "asin acos atan asinh acosh atanh".split()},
    "log2": lambda x: mp.log(x, 2),
    "abs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
}
ARITHMETIC = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
REAL_UNARY = {
    "sigmoid": lambda x: 1 / (1 + far_exp(-x)),
    "softplus": lambda x: logaddexp(x, mp.mpf(0)),
    "erf": lambda x: mp.erf(clipped(x)),
    "erfc": lambda x: mp.erfc(clipped(x)),
    "erfinv": lambda x: mp.erfinv(x) if abs(x) <= 1 else mp.nan,
    "lgamma": lambda x: mp.inf if is_pole(x) else mp.loggamma(x).real,
    "digamma": lambda x: mp.nan if is_pole(x) else digamma(x),
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "silu": lambda x: x / (1 + far_exp(-x)) if x > -2000 else mp.mpf(0),
    "gelu": lambda x: x * mp.ncdf(clipped(x)),
    "tanh_gelu": lambda x: (
        x / (1 + far_exp(-mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))
        if x > -2000
        else mp.mpf(0)
    ),
    "elu": lambda x: x if x > 0 else mp.expm1(clipped(x)),
    "leaky_relu": lambda x: x if x > 0 else x / 100,
}
REAL_BINARY = {
    "atan2": mp.atan2,
    "hypot": mp.hypot,
    "logaddexp": logaddexp,
    "remainder": lambda a, b: a - b * mp.floor(a / b),
    "floor_divide": lambda a, b: mp.floor(a / b),
}
TRUTHS = UNARY | ARITHMETIC | REAL_UNARY | REAL_BINARY | {"pow": power}
CORRECTLY_ROUNDED = (*ARITHMETIC, "sqrt", "square", "reciprocal")
NO_VALUE_AT_0 = ("reciprocal", "rsqrt", "digamma")
BOUNDS = dict.fromkeys(CORRECTLY_ROUNDED, 0.5)
FLUSHERS = ("jax", "cupy")
REAL_NAMES, COMPLEX_NAMES = list(TRUTHS), [*UNARY, *ARITHMETIC, "pow"]
# Their parts or quotients span the whole range, and mpmath's own formulas cancel.
NEEDS_EVERY_BIT = "asin acos atan asinh acosh atanh log1p remainder floor_divide".split()


def nonzero(x):
    return np.where(x == 0, x.dtype.type(1), x)


def inputs_for(name, dtype, count):
    x, y = samples(dtype, count), samples(dtype, count, seed=1)
    if "complex" in dtype:  # mpmath has no signed zero to choose the side of a cut with
        for z in (x, y):
            z.real, z.imag = nonzero(z.real), nonzero(z.imag)
    if name in UNARY or name in REAL_UNARY:
        return (nonzero(x) if name in NO_VALUE_AT_0 else x,)
    third, rng = count // 3, np.random.default_rng(2)
    with np.errstate(all="ignore"):
        if name == "pow":  # results that span the range, from bases that do
            reach = np.log(float(info_of(dtype).max)) * rng.uniform(-1, 1, count)
            spanning = np.clip(reach / np.log(np.abs(x.astype(complex))), -1e3, 1e3)
            y[: 2 * third] = np.nan_to_num(spanning[: 2 * third])
            y[:third] = np.round(np.nan_to_num(spanning[:third]))
            if "complex" in dtype:
                y[2 * third :] = rng.uniform(-2, 2, (count - 2 * third, 2)) @ [1, 1j]
        elif name == "logaddexp":  # exponentials that add up to nearly 1
            x[:third] = -np.exp2(rng.uniform(-12, 3, third))
            nudges = 1 + rng.choice([-1, 1], third) * np.exp2(-rng.uniform(0, 44, third))
            y[:third] = np.log(-np.expm1(x[:third].astype(float))) * nudges
        else:  # operands of like size
            alike = (x[:third] * rng.uniform(-1, 1, third)).astype(x.dtype)
            y[:third] = np.where(np.abs(alike) > info_of(dtype).tiny * 2**60, alike, y[:third])
    if name in ("remainder", "floor_divide"):  # a library may flush a subnormal on the way
        y[np.abs(y) < float(info_of(dtype).tiny) / float(info_of(dtype).eps)] = 3
    return (nonzero(x), nonzero(y))


@cache
def problem(name, dtype, count):
    inputs = inputs_for(name, dtype, count)
    is_hard = name in NEEDS_EVERY_BIT and ("complex" in dtype or len(inputs) == 2)
    bits = 200 + 3 * int(info_of(dtype).maxexp) * is_hard
    return inputs, true_values(TRUTHS[name], *inputs, bits=bits)


def flushed(backend, dtype, name):
    """How much may be lost by flushing subnormals, in each part and term."""
    keeps_them = name in CORRECTLY_ROUNDED and "float" in dtype and backend.name not in FLUSHERS
    return 0.0 if keeps_them else 3 * float(info_of(dtype).tiny)


def dtypes_of(backend, names, thorough):
    """JAX's 64-bit mode computes float32 as its other mode does."""
    names = [name for name in names if backend.supports(name)]
    return names[-1:] if backend.label == "jax-x64" and not thorough else names


def op_named(name):
    return partial(rawt.gelu, approximate=True) if name == "tanh_gelu" else getattr(rawt, name)


def computed(name, backend, inputs):
    return op_named(name)(*map(backend.tensor, inputs)).to_numpy()


def of_the_tail(name, backend, x, dtype):
    """Below 0, GELU is held to units of its input. SiLU on a GPU is PyTorch's own."""
    x = x.astype(float)
    if "gamma" in name:  # below 0 two terms cancel; test_special_functions.py has SciPy's errors
        is_exact = dtype == "float32" and (backend.supports("float64") or reads_values(backend))
        terms = np.where(x < 0, 1 + np.log1p(np.abs(x)) * (name == "digamma" or 8), 0)
        return 8 * float(info_of("float64" if is_exact else dtype).eps) * terms
    if name == "silu" and backend.label.startswith("torch-cuda"):
        return 1e3 * float(info_of(dtype).tiny)
    sizes = np.where((x > -40) & (x < 0), -x, 0) if "gelu" in name else 0
    return 2 * float(info_of(dtype).eps) * sizes


@pytest.mark.quick(on="jax-x64", native_kernels=False)
@pytest.mark.parametrize("name", REAL_NAMES)
def test_real_functions(name, backend, native_kernels, thorough):
    for dtype in dtypes_of(backend, ["float32", "float64"], thorough):
        inputs, truth = problem(name, dtype, 20_000 if thorough else 1500)
        slack = flushed(backend, dtype, name) + of_the_tail(name, backend, inputs[0], dtype)
        if name == "logaddexp" and not reads_values(backend):
            slack += 64 * float(info_of(dtype).eps) * np.minimum(np.abs(np.maximum(*inputs)), 0.1)
        bound = BOUNDS.get(name, 8)
        if dtype == "float64":  # the truth is held in float64, which rounds its subnormals
            slack += 5e-324
        assert_within(bound, computed(name, backend, inputs), truth, dtype, inputs, slack)


def compiled(op, way, *inputs):
    """In vectors, or in a loop that takes one element at a time."""
    if way == "scalars":
        return rawt.scan(lambda _, row: (None, op(*row)), None, inputs)[1]
    return rawt.jit(op)(*inputs)


@pytest.mark.rawt_backends("numpy")
@pytest.mark.thorough(way="avx2")
@pytest.mark.thorough(way="sse2")
@pytest.mark.parametrize("way", ["own", "scalars", "avx2", "sse2"])
@pytest.mark.parametrize("name", REAL_NAMES)
def test_real_functions_as_machine_code(name, way, backend, machine_code, monkeypatch, thorough):
    as_if(monkeypatch, "own" if way == "scalars" else way)
    op = op_named(name)
    for dtype in ("float32", "float64"):
        inputs, truth = problem(name, dtype, 20_000 if thorough else 1500)
        slack = flushed(backend, dtype, name) + of_the_tail(name, backend, inputs[0], dtype)
        got = compiled(op, way, *inputs)
        assert_within(BOUNDS.get(name, 8), got, truth, dtype, inputs, slack + 5e-324)
        ends = [
            0,
            1,
            2,
            3,
            0.5,
            2.5,
            np.inf,
            np.nan,
            info_of(dtype).max,
            info_of(dtype).smallest_subnormal,
        ]
        ends = np.array([*ends, *np.negative(ends)], dtype)
        grid = [x.ravel() for x in np.meshgrid(*[ends] * len(inputs))]
        got, wanted = compiled(op, way, *grid), op(*grid).to_numpy()
        np.testing.assert_allclose(got, wanted, 1e-4, 3 * info_of(dtype).tiny, strict=True)
        is_zero = (got == 0) & (wanted == 0) & (name in UNARY or name in ("pow", *REAL_BINARY))
        np.testing.assert_array_equal(np.signbit(got[is_zero]), np.signbit(wanted[is_zero]))
    assert len(machine_code) >= 4


@pytest.mark.rawt_backends("numpy")
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "square", "abs", "exp"])
def test_complex_functions_as_machine_code(name, backend, machine_code, thorough):
    for dtype in ("complex64", "complex128"):
        inputs, truth = problem(name, dtype, 6000 if thorough else 500)
        got = rawt.jit(op_named(name))(*inputs)
        assert_within(16, got, truth, dtype, inputs, flushed(backend, dtype, name))
        if len(inputs) == 1 and name != "square":
            ends = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan]
            z = np.array([complex(a, b) for a in ends for b in ends], dtype)
            got, wanted = rawt.jit(op_named(name))(z), getattr(np, name)(z)
            np.testing.assert_allclose(got.view(got.real.dtype), wanted.view(got.real.dtype), 1e-6)
    assert len(machine_code) >= 2


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logarithms_and_powers_are_exact_as_machine_code(dtype, machine_code):
    info, count = info_of(dtype), 11 if dtype == "float32" else 23
    twos, tens = np.arange(info.minexp - 9, info.maxexp, dtype=dtype), np.arange(count, dtype=dtype)
    powers = np.ldexp(np.ones_like(twos), twos.astype(int))
    assert rawt.jit(rawt.log2)(powers).tolist() == twos.tolist()
    assert rawt.jit(lambda x: 2**x)(twos).tolist() == powers.tolist()
    assert rawt.jit(lambda x: 10**x)(tens).tolist() == [10**n for n in range(count)]
    assert (
        rawt.jit(rawt.log10)(np.array([10**n for n in range(count)], dtype)).tolist()
        == tens.tolist()
    )
    bases, exponents = (x.ravel().astype(dtype) for x in np.mgrid[-25:26, :6])
    wanted = [int(x) ** int(n) for x, n in zip(bases, exponents)]
    assert rawt.jit(rawt.pow)(bases, exponents).tolist() == wanted
    assert len(machine_code) == 5


@pytest.mark.quick(on="jax-x64")
@pytest.mark.parametrize("name", COMPLEX_NAMES)
def test_complex_functions(name, backend, thorough):
    for dtype in dtypes_of(backend, ["complex64", "complex128"], thorough):
        inputs, truth = problem(name, dtype, 6000 if thorough else 500)
        got, slack = computed(name, backend, inputs), flushed(backend, dtype, name)
        if name == "pow":
            if not reads_values(backend):  # a library may invert a power that has overflowed
                got = np.where(np.abs(truth[0]) < info_of(dtype).tiny, 0, got)
            has_more_bits = np.finfo(np.longdouble).nmant > 52 or dtype == "complex64"
            spare = 2**-11 if reads_values(backend) and has_more_bits else 1
            with np.errstate(all="ignore"):
                magnified = np.abs(inputs[1]) * (1 + np.abs(np.log(inputs[0].astype(complex))))
                slack += np.abs(truth[0]) * (magnified * 4 * spare * float(info_of(dtype).eps))
        assert_within(16, got, truth, dtype, inputs, slack)


IN_DOUBLE = {
    "sigmoid": scipy.special.expit,
    "softplus": lambda x: np.logaddexp(0, x),
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
    "erfinv": scipy.special.erfinv,
    "lgamma": scipy.special.gammaln,
    "digamma": scipy.special.digamma,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "silu": lambda x: x * scipy.special.expit(x),
    "gelu": lambda x: x * scipy.special.ndtr(x),
    "tanh_gelu": lambda x: x * scipy.special.expit((8 / np.pi) ** 0.5 * (x + 0.044715 * x**3)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "leaky_relu": lambda x: np.where(x > 0, x, x / 100),
}


@pytest.mark.rawt_backends(skip=["strict", "jax-x64"])
@pytest.mark.parametrize("name", REAL_NAMES)
def test_every_half_precision_value(name, backend, thorough):
    """float64 is exact enough here."""
    for dtype in ["float16", "bfloat16"][backend.name == "jax" and not thorough :]:
        inputs = [every_half(dtype)]
        if name not in UNARY and name not in REAL_UNARY:
            inputs.append(nonzero(np.random.default_rng(0).permutation(inputs[0])))
        if name in ("remainder", "floor_divide"):
            inputs[1] = np.where(np.abs(inputs[1]) < 1e-30, inputs[1].dtype.type(3), inputs[1])
        wide = (IN_DOUBLE.get(name) or getattr(np, name))(*(x.astype(float) for x in inputs))
        slack = flushed(backend, "float32", name) + of_the_tail(name, backend, inputs[0], "float32")
        if name == "logaddexp" and not reads_values(backend):
            slack += 2**-22
        bound = BOUNDS.get(name, 8)
        assert_within(bound, computed(name, backend, inputs), (wide, 0), dtype, inputs, slack)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "floor_divide"])
def test_arithmetic_is_the_same_with_a_scalar_or_broadcast_operand(name, backend, thorough):
    """NumPy's own arithmetic is the processor's, and so correctly rounded."""
    rng, ours, theirs = np.random.default_rng(0), getattr(rawt, name), getattr(np, name)
    for dtype in dtypes_of(backend, ["float16", "float32", "float64"], thorough):
        if dtype == "float16" and (
            name == "floor_divide" or (backend.name == "jax" and not thorough)
        ):
            continue
        x = rng.uniform(4, 100, (70, 70)).astype(dtype)
        t, large = backend.tensor(x), float(info_of(dtype).max) / 2
        for other in (x[0], x[:, :1], x[0, 0, ...], 41, 0.1, large):
            is_array = isinstance(other, np.ndarray)  # a number is not rounded to half
            host = np.asarray(other, dtype if is_array else np.promote_types(dtype, "float32"))
            operand = backend.tensor(other) if is_array else other
            found = ours(t, operand).to_numpy()
            np.testing.assert_array_equal(found, theirs(x, host).astype(dtype))
            if other is not large:
                found = ours(operand, t).to_numpy()
                np.testing.assert_array_equal(found, theirs(host, x).astype(dtype))
        fused = rawt.fuse(ours)(t, t[:, :1])
        np.testing.assert_array_equal(fused.to_numpy(), theirs(x, x[:, :1]))


@pytest.mark.parametrize("name", ["sinh", "cosh", "sqrt", "exp", "sigmoid", "softplus", "divide"])
@pytest.mark.rawt_backends("numpy", "torch")
def test_twins_and_strided_inputs_are_as_accurate(name, backend, native_kernels):
    inputs, truth = problem(name, "float32", 1500)
    bound, slack = 0.5 if name in CORRECTLY_ROUNDED else 8, flushed(backend, "float32", name)
    spread = [backend.tensor(np.repeat(x, 2))[::2] for x in inputs]
    target, *others = map(backend.tensor, inputs)
    for result in (getattr(rawt, name)(*spread), getattr(target, f"{name}_")(*others)):
        assert_within(bound, result.to_numpy(), truth, "float32", inputs, slack)


@pytest.mark.quick(on="jax-x64")
def test_logarithms_and_powers_of_the_base_are_exact(backend, thorough):
    for dtype in dtypes_of(backend, ["float32", "float64"], thorough):
        info = info_of(dtype)
        twos, tens = (
            np.arange(info.minexp, info.maxexp),
            np.arange(11 if dtype == "float32" else 23),
        )
        powers = np.ldexp(1.0, twos)
        assert backend.tensor(powers, dtype).log2().tolist() == twos.tolist()
        assert backend.tensor(10.0**tens, dtype).log10().floor().tolist() == tens.tolist()
        assert (2 ** backend.tensor(twos, dtype)).tolist() == powers.tolist()


def test_small_whole_powers_are_as_exact_as_multiplying(backend, thorough):
    bases = [1000j, 3 + 4j, -2 - 1j, -5, 1j, 0]
    for dtype in dtypes_of(backend, ["complex64", "complex128"], thorough):
        z = backend.tensor(bases, dtype)
        for n in (0, 1, 2, 3.0, 4, 8):
            expected = np.array([base ** int(n) for base in bases[n > 4 :]], dtype)
            np.testing.assert_array_equal((z**n).to_numpy()[n > 4 :], expected)
            if reads_values(backend):
                by_tensor = z ** backend.tensor([n] * len(bases), "int8")
                np.testing.assert_array_equal(by_tensor.to_numpy()[n > 4 :], expected)
        odd = backend.tensor([0, np.inf, complex(np.nan, 1), 2j], numpy_dtype(dtype))
        assert (odd**0).tolist() == (odd ** rawt.zeros_like(odd)).tolist() == [1] * 4
        assert (z[-1] ** 2.5).item() == 0
