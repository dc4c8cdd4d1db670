"""Conformance to the 2025.12 standard, with array-api-strict as the reference implementation."""

import inspect
import math
import operator

import array_api_strict as strict
import numpy as np
import pytest
from support import values

import rawt

NOT_IN_THE_STANDARD = {"Device", "ArrayAPIStrictFlags", "__version__"}
STANDARD = [
    (source, name)
    for source in (strict, strict.linalg, strict.fft)
    for name in source.__all__
    if name not in NOT_IN_THE_STANDARD and "strict" not in name
]
DTYPES = list(strict.__array_namespace_info__().dtypes())
inf, nan = math.inf, math.nan


@pytest.mark.parametrize(("source", "name"), STANDARD, ids=[name for _, name in STANDARD])
def test_names_and_signatures(source, name):
    xp = rawt.namespace("numpy")
    ours = getattr(
        xp if source is strict else getattr(xp, "fft" if source is strict.fft else "linalg"), name
    )
    if not inspect.isfunction(reference := getattr(source, name)):
        return
    mine = inspect.signature(ours).parameters
    for position, wanted in enumerate(inspect.signature(reference).parameters.values()):
        if wanted.kind is wanted.KEYWORD_ONLY:
            assert mine[wanted.name].kind in (wanted.KEYWORD_ONLY, wanted.POSITIONAL_OR_KEYWORD)
        elif wanted.kind is wanted.POSITIONAL_OR_KEYWORD and name not in ("broadcast_shapes",):
            assert list(mine)[position] == wanted.name


def test_the_tensor_has_every_attribute_of_the_standards_array():
    reference = type(strict.asarray(0))
    wanted = {name for name in vars(reference) if name[0] != "_" or name.endswith("__")}
    assert wanted - set(dir(rawt.RawTensor)) <= {
        "__buffer__",
        "__release_buffer__",
        "__annotations__",
        "__firstlineno__",
        "__static_attributes__",
    }
    assert (
        rawt.zeros(1).__array_namespace__(api_version="2025.12").__array_api_version__ == "2025.12"
    )
    with pytest.raises(ValueError, match="api_version"):
        rawt.zeros(1).__array_namespace__(api_version="1999.12")


@pytest.mark.parametrize("name", DTYPES)
def test_dtype_functions(name):
    ours, reference = getattr(rawt, name), getattr(strict, name)
    for kind in (
        "bool",
        "signed integer",
        "unsigned integer",
        "integral",
        "real floating",
        "complex floating",
        "numeric",
        ("bool", "integral"),
    ):
        assert rawt.isdtype(ours, kind) == strict.isdtype(reference, kind)
    for other in DTYPES:
        try:
            expected = strict.result_type(reference, getattr(strict, other))
        except TypeError:
            continue
        assert rawt.result_type(ours, other) == expected
        assert rawt.can_cast(ours, other) == strict.can_cast(reference, getattr(strict, other))
    if name != "bool":
        function = "finfo" if ours.kind in "fc" else "iinfo"
        info = getattr(rawt, function)(ours)
        assert list(info) == [
            getattr(getattr(strict, function)(reference), field) for field in info._fields
        ]


def test_broadcast_shapes():
    assert rawt.broadcast_shapes((2, 1, 0), (3, 1), ()) == np.broadcast_shapes(
        (2, 1, 0), (3, 1), ()
    )
    assert rawt.broadcast_shapes() == ()


def test_inspection(backend, xp):
    info = xp.__array_namespace_info__()
    assert set(info.dtypes()) == set(filter(backend.supports, DTYPES))
    assert list(info.dtypes(kind=("bool", "complex floating")))[:2] == ["bool", "complex64"]
    assert info.default_device() == xp.zeros(1).device
    assert info.default_device() in info.devices()
    assert info.default_dtypes()["indexing"] is xp.zeros(1).argmax().dtype
    assert set(info.capabilities()) == {
        "boolean indexing",
        "data-dependent shapes",
        "max dimensions",
    }


def test_scalar_conversions_and_unary_operators(xp):
    t = xp.asarray(-3)
    assert (bool(t), int(t), float(t), complex(t), operator.index(t)) == (
        True,
        -3,
        -3.0,
        -3 + 0j,
        -3,
    )
    assert [int(x) for x in (-t, +t, abs(t), ~t)] == [3, -3, 3, 2]
    assert [bool(x) for x in (t < -3, t <= -3, t > -4, t >= 0, t == -3, t != -3)] == [
        False,
        True,
        True,
        False,
        True,
        False,
    ]
    for convert, value in ((operator.index, 1.0), (float, 1j), (int, 1j)):
        with pytest.raises(TypeError):
            convert(xp.asarray(value))


@pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("floor_divide", (inf, 2.0), inf),
        ("floor_divide", (1.0, -inf), -0.0),
        ("remainder", (-0.0, 2.0), 0.0),
        ("remainder", (0.0, -2.0), -0.0),
        ("remainder", (1.0, -inf), -inf),
        ("pow", (-0.0, 0.5), 0.0),
        ("pow", (-inf, 0.5), inf),
        ("pow", (nan, 0.0), 1.0),
        ("sign", (0j,), 0j),
        ("round", (complex(inf, -0.5),), complex(inf, -0.0)),
        ("expm1", (complex(-0.0, 0),), 0j),
        ("expm1", (complex(inf, 0),), complex(inf, 0)),
        ("expm1", (complex(-inf, nan),), complex(-1, 0)),
        ("log1p", (complex(1, inf),), complex(inf, math.pi / 2)),
        ("tanh", (complex(inf, 2),), complex(1, 0)),
        ("add", (complex(1, 2), complex(inf, 0)), complex(inf, 2)),
    ],
)
def test_special_cases(name, arguments, expected, xp):
    result = values(getattr(xp, name)(*map(xp.asarray, arguments)))
    for got, wanted in ((result.real, expected.real), (result.imag, expected.imag)):
        assert got == got.dtype.type(wanted)
        assert np.signbit(got) == np.signbit(wanted)


@pytest.mark.parametrize("name", "acos acosh asinh atanh cosh exp log sinh sqrt tanh".split())
def test_complex_special_values_are_numpys(name, backend):
    """The standard leaves some signs open, so they are not compared."""
    parts = [(x, np.nan) for x in (0, 2, np.inf, -np.inf, np.nan)]
    parts += [(np.nan, 0), (np.nan, np.inf), (0, np.inf), (np.inf, np.inf), (-np.inf, np.inf)]
    z = np.complex64([complex(*pair) for pair in parts])
    with np.errstate(all="ignore"):
        got, expected = getattr(rawt, name)(backend.tensor(z)).to_numpy(), getattr(np, name)(z)
    np.testing.assert_allclose(abs(got.view("f4")), abs(expected.view("f4")), 1e-6)


def test_the_floor_quotient_of_a_zero_has_a_sign(backend):
    zeros, divisors = np.float32([-0.0, -0.0, 0, 0]), np.float32([2, -2, 2, -2])
    quotients = (backend.tensor(zeros) // backend.tensor(divisors)).to_numpy()
    assert np.signbit(quotients).tolist() == [True, False, False, True]
