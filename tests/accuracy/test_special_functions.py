"""The special functions over their whole range, against mpmath and SciPy."""

import inspect
from itertools import product

import jax
import mpmath
import mpmath as mp
import numpy as np
import pytest
import scipy.special
import torch
from cases.elementwise import in_scipy
from exact import errors, info_of
from special_points import FUNCTIONS, gamma_tails, points

import rawt
from rawt._compiler import eager

each_function = pytest.mark.parametrize("name", rawt.special.__all__)
SLOW = pytest.mark.thorough
ENDS = [0, -0.0, 1, -1, 2, -2, 0.5, -0.5, 30, np.inf, -np.inf, np.nan]


def operand_count(name):
    return len(inspect.signature(getattr(rawt.special, name)).parameters)


def by_scipy(name, *operands):
    with np.errstate(all="ignore"):
        return getattr(scipy.special, name)(*[x.astype(float) for x in operands])


def assert_within_8_times_scipys(name, dtype, thorough, function):
    """In each stretch of the range. Below the normal numbers, a result may be flushed to 0."""
    operands, truth = points(name, dtype, 150 if thorough else 8 if name == "betainc" else 24)
    got, tiny = np.asarray(function(*operands)), float(info_of(dtype).tiny)
    assert got.dtype == dtype
    with np.errstate(over="ignore"):
        scipys = by_scipy(name, *operands).astype(dtype)
    counts = np.abs(truth[0]) >= tiny * (1 / info_of(dtype).eps if name == "rel_entr" else 1)
    is_tiny = ~counts & ~np.isnan(truth[0])
    assert (np.abs(got[is_tiny] - truth[0][is_tiny]) <= 2 * tiny).all()
    ours, theirs = (np.where(counts, errors(y, truth, dtype), 0).max(1) for y in (got, scipys))
    is_near = ours <= 8 * np.maximum(np.where(np.isfinite(theirs), theirs, 500), 0.5)
    if dtype == "float64":  # beside a zero, SciPy's error is small only absolutely
        with np.errstate(invalid="ignore"):
            distances = [np.abs((y - truth[0]) - truth[1]).max(1) for y in (got, scipys)]
        is_near |= (theirs > 16) & (distances[0] <= 8 * distances[1])
    assert is_near.all(), (dtype, np.flatnonzero(~is_near), ours[~is_near], theirs[~is_near])


@each_function
@pytest.mark.thorough(on=("strict", "dask", "jax"))
def test_within_8_times_scipys_error(name, backend, native_kernels, thorough):
    def function(*operands):
        return getattr(rawt.special, name)(*map(backend.tensor, operands)).to_numpy()

    for dtype in filter(backend.supports, ["float32", "float64"]):
        assert_within_8_times_scipys(name, dtype, thorough, function)


@each_function
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_as_machine_code(name, dtype, thorough, machine_code):
    assert_within_8_times_scipys(name, dtype, thorough, rawt.jit(getattr(rawt.special, name)))
    assert machine_code


@pytest.mark.parametrize(
    "name",
    [
        name if name in ("gammaln", "gammainc", "ndtri") else pytest.param(name, marks=SLOW)
        for name in rawt.special.__all__
    ],
)
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=SLOW)])
def test_under_jax_jit(name, dtype, thorough):
    with jax.enable_x64(dtype == "float64"):
        function = jax.jit(rawt.portable(getattr(rawt.special, name)))
        assert_within_8_times_scipys(name, dtype, thorough, function)


def with_true_limits(name, *operands):
    with np.errstate(all="ignore"):
        values = in_scipy(name)(*[x.astype(float) for x in operands])
        if name == "polygamma":  # below 0, SciPy's terms cancel
            n, x = operands
            values = np.where((n == 30) & (x == -0.5), float(mp.psi(30, 1.5)), values)
            values[n == np.inf] = np.nan
        return values.astype(np.float32)


@each_function
@pytest.mark.thorough(on=("strict", "dask"))
def test_poles_ends_and_input_outside_the_domain(name, backend, native_kernels):
    operands = list(np.float32(list(product(ENDS, repeat=operand_count(name)))).T.copy())
    got = getattr(rawt.special, name)(*map(backend.tensor, operands)).to_numpy()
    np.testing.assert_allclose(got, with_true_limits(name, *operands), 1e-6, 1e-37)


@pytest.mark.parametrize("name", ["gammainc", "gammaincc", "betainc"])
def test_any_shapes_give_a_probability(name):
    sizes = [5e-324, 1e-300, 1e-30, 0.5, 1, 24, 1e3, 1e17, 1e30, 1e300]
    last = [5e-324, 1e-30, 1e-9, 0.5, 1 - 1e-16] if name == "betainc" else sizes
    operands = np.array(list(product(*[sizes] * (operand_count(name) - 1), last))).T
    got = getattr(rawt.special, name)(*operands).to_numpy()
    assert ((got >= 0) & (got <= 1)).all()
    is_sound = (operands > 1e-301).all(0) & np.isfinite(expected := by_scipy(name, *operands))
    np.testing.assert_allclose(got[is_sound], expected[is_sound], 1e-6, 1e-12)


def test_gamma_of_an_integer_is_exact():
    assert rawt.special.gamma(np.arange(1, 24)).tolist() == [float(mp.fac(n)) for n in range(23)]


@pytest.mark.parametrize("count", [1, 127, 129, 5000, 40_001])
@pytest.mark.parametrize("has_compiler", [True, False])
def test_any_size_and_layout(count, has_compiler, monkeypatch):
    monkeypatch.setattr(eager, "HAS_LLVM", has_compiler)
    a, x = np.linspace(0.1, 50, 2 * count)[::-2], np.array([[0.5], [20.0], [60.0]])
    for operands in [(a, x), (a, x[1, 0]), (x.T, a[:, None]), (a[0, ...], x[0, 0, ...])]:
        got = rawt.special.gammainc(*operands).to_numpy()
        np.testing.assert_allclose(got, scipy.special.gammainc(*operands), 1e-12)


REALS = [[-37], [-6.5], [-0.3], [-1e-9], [1e-3], [0.7], [4.2], [25]]
UNIT = [[1e-30], [0.01], [0.5], [0.9], [1 - 2**-20]]
POSITIVE = [[1e-8], [0.3], [1], [2], [9], [20], [-7.3], [-0.504]]
PAIRS = [[0.3, 2], [5, 1e-9], [2, 2]]
GAMMAS = [[1e-6, 0.2], [0.5, 0.01], [1, 1], [2, 7], [7, 2], [3, 300], [23, 23], [24, 30]]
GAMMAS += [[1e-14, 0.2], [1e-9, 30], [0.009, 1e-20], [0.011, 3]]
GAMMAS += [[100, 61], [100, 59], [300, 500], [1e5, 1e5 + 300]]
SLOPES = {
    **dict.fromkeys("erf erfc ndtr log_ndtr expit log_expit i0 i1 i0e i1e".split(), REALS),
    **dict.fromkeys("erfinv ndtri logit entr".split(), UNIT),
    **dict.fromkeys("gamma gammaln digamma".split(), POSITIVE),
    **dict.fromkeys("xlogy xlog1py rel_entr".split(), PAIRS),
    **dict.fromkeys(("gammainc", "gammaincc"), GAMMAS),
    "erfcx": [*REALS[1:], [31], [1e6]],
    "betaln": [*PAIRS, [1e12, 0.5], [-2.5, 1.25]],
    "polygamma": [[0, 2.5], [1, 0.1], [4, 30], [2, -1.3]],
    "betainc": [[0.5, 0.5, 1e-9], [2, 3, 0.4], [40, 7, 0.99], [3000, 4000, 0.43]],
}


def true_slopes(name, place, order):
    def slope(*point):
        function, sign = FUNCTIONS[name][0], 1
        if name.startswith("gammainc"):  # of the smaller tail, which has the digits
            is_upper = int(point[1] > point[0])
            function, sign = lambda *x: gamma_tails(*x)[is_upper], (-1) ** (len(name) + is_upper)
        if name == "erf":
            function, sign = lambda x: mp.erfc(abs(x)), -mp.sign(point[0])
        point, step = list(map(mp.mpf, point)), abs(point[place]) * mp.mpf(2) ** -40
        return sign * mp.diff(
            lambda x: function(*point[:place], x, *point[place + 1 :]), point[place], order, h=step
        )

    with mp.workprec(1200 if name in ("ndtr", "erfc") else 400):
        return [float(slope(*point)) for point in SLOPES[name]]


def slopes_by(library, function, place, order, operands):
    grad = {"rawt": rawt.grad, "jax": jax.grad, "torch": torch.func.grad}[library]
    asarray = {"rawt": np.asarray, "jax": jax.numpy.asarray, "torch": torch.asarray}[library]
    for _ in range(order):
        function = grad(lambda *x, inner=function: inner(*x).sum(), place)
    with jax.enable_x64():
        return np.asarray(function(*map(asarray, operands)))


@each_function
@pytest.mark.parametrize("order", [1, pytest.param(2, marks=SLOW)])
@pytest.mark.thorough(name="betainc")
def test_gradients_over_the_range(name, order, thorough):
    operands, function = np.array(SLOPES[name], float).T.copy(), getattr(rawt.special, name)
    is_last_only = name in ("betainc", "polygamma")
    for place in range(len(operands))[-1 if is_last_only else 0 :]:
        expected = true_slopes(name, place, order)
        for library in ("rawt", "torch", "jax")[: 3 if thorough and name != "erf" else 2]:
            got = slopes_by(library, rawt.portable(function), place, order, operands)
            bounds = (1e-10, 1e-300) if order == 1 else (1e-8, 1e-15)
            np.testing.assert_allclose(got, expected, *bounds, err_msg=f"{library} {place}")


@pytest.mark.parametrize("library", ["rawt", "torch", "jax"])
def test_gradients_at_the_ends(library):
    special = rawt.special
    for function, place, point, expected in [
        (special.xlogy, 0, (0, 0), 0),
        (special.xlogy, 1, (0, 0), 0),
        (special.xlog1py, 1, (0, -1), 0),
        (special.rel_entr, 1, (0, 0), 0),
        (special.gammainc, 0, (2, 0), 0),
        (special.gammainc, 1, (1, 0), 1),
        (special.gammainc, 1, (2, 0), 0),
        (special.gammaincc, 0, (2, np.inf), 0),
        (special.gammaincc, 1, (2, np.inf), 0),
        (special.betainc, 2, (1, 3, 0), 3),
        (special.betainc, 2, (2, 3, 1), 0),
        (special.log_ndtr, 0, (np.inf,), 0),
        (special.i1, 0, (0,), 0.5),
        (special.i1e, 0, (0,), 0.5),
        (special.i0e, 0, (0,), 0),
    ]:
        got = slopes_by(library, rawt.portable(function), place, 1, np.array(point, float)[:, None])
        assert got.tolist() == pytest.approx([expected]), (function, place, point)


def test_a_shape_of_betainc_has_no_gradient():
    with pytest.raises(rawt.TraceError, match=r"betainc: .*argument 1.*detach"):
        rawt.grad(rawt.special.betainc)(2.0, 3.0, 0.5)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("ours", "true"),
    [
        (rawt.special.ndtr, mpmath.ncdf),
        (rawt.special.i0, lambda x: mpmath.besseli(0, x)),
        (rawt.lgamma, mpmath.loggamma),
        (lambda x: rawt.special.betaln(x, 2 - x), lambda x: mpmath.log(mpmath.beta(x, 2 - x))),
    ],
    ids=["ndtr", "i0", "lgamma", "betaln"],
)
def test_an_exported_program_has_two_derivatives_and_no_wrong_third(ours, true):
    class Module(torch.nn.Module):
        def forward(self, x):
            return ours(rawt.wrap(x)).unwrap()

    x = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    y = torch.export.export(Module(), (x.detach(),), strict=False).module()(x)
    for order in (1, 2, 3):
        (y,) = torch.autograd.grad(y, x, create_graph=True)
        if order < 3 or y.isfinite():
            assert y.item() == pytest.approx(float(mpmath.diff(true, 0.7, order)), 1e-9)
