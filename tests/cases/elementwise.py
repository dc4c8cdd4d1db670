import numpy as np
import scipy.special
import torch
import torch.nn.functional as F

from .networks import in_torch
from .table import Case, Data, fixed, traits

X, ROW = Data(2, 3), Data(3)
POSITIVE, UNIT = Data(2, 3, low=1.1), Data(2, 3, low=-0.9, high=0.9)
WIDE_RANGE, SHARE = Data(2, 3, high=14), Data(2, 3, low=0.05, high=1)
REAL = {"kinds": "biuf"}


def digamma(x):
    """SciPy's loses digits just above a negative pole, so there it is only asked for `1 - x`."""
    x = np.asarray(x, np.float64)
    with np.errstate(all="ignore"):
        reflected = scipy.special.digamma(1 - x) - np.pi / np.tan(np.pi * (x - np.round(x)))
    return np.where((x < 0) & (x != np.round(x)), reflected, scipy.special.digamma(x))


def betaln(a, b):
    """Where two poles cancel, SciPy's finds the limit only for integers of 32 bits.

    It also gives inf for some NaNs, and NaN for some limits.
    """
    less, more = np.minimum(a, b), np.maximum(a, b)
    cancels = (less % 1 == 0) & (more % 1 == 0) & (more > 0) & (less + more <= 0)
    values = scipy.special.betaln(np.where(cancels, 1 - (less + more), less), more)
    has_no_limit = np.isnan(more) | ((less == -np.inf) & (more > 0) & (more < np.inf))
    return np.where(has_no_limit, np.nan, np.where(less == np.inf, -np.inf, values))


# SciPy's special functions, where they need mending.
MENDED = {
    "betaln": betaln,
    "i0": lambda x: np.where(np.isinf(x), np.inf, scipy.special.i0(x)),
    "i1": lambda x: np.where(np.isinf(x), x, scipy.special.i1(x)),
}


def each(names, *args, **details):
    return [Case(name, *args, **details) for name in names.split()]


def special(names, *args, kinds="biuf"):
    return [
        Case(f"special.{name}", *args, oracle=in_scipy(name), gives="float", kinds=kinds)
        for name in names.split()
    ]


def in_scipy(name):
    return lambda *args: np.asarray(MENDED.get(name, getattr(scipy.special, name))(*args))


def rounding(name):
    return lambda x: getattr(np, name)(x) if x.dtype.kind in "fc" else x


def with_limits(activation):
    """PyTorch's gives NaN at an infinity."""
    return lambda x, **options: np.where(
        np.isinf(x), np.maximum(x, 0), in_torch(activation)(x, **options)
    )


def tanh_gelu(x, approximate):
    return F.gelu(x, approximate="tanh")


CASES = traits(
    "pointwise",
    *each("exp expm1 sin cos atan sinh cosh tanh asinh", X, gives="float"),
    *each("log log1p log2 log10 sqrt acosh reciprocal", POSITIVE, gives="float"),
    *each("asin acos atanh tan", UNIT, gives="float"),
    *each("atan2 hypot logaddexp copysign", X, ROW, gives="float", **REAL),
    Case("sigmoid", X, oracle=scipy.special.expit, gives="float", **REAL),
    Case("softplus", X, oracle=lambda x: np.logaddexp(0, x), gives="float", **REAL),
    Case("relu", X, oracle=lambda x: np.maximum(x, 0), kinds="iuf"),
    Case("erf", X, oracle=scipy.special.erf, gives="float", **REAL),
    Case("erfc", X, oracle=scipy.special.erfc, gives="float", **REAL),
    Case("erfinv", UNIT, oracle=scipy.special.erfinv, gives="float", **REAL),
    Case("lgamma", WIDE_RANGE, oracle=scipy.special.gammaln, gives="float", **REAL),
    Case("digamma", WIDE_RANGE, oracle=digamma, gives="float", **REAL),
    *special("erfcx ndtr log_ndtr expit log_expit i0 i0e i1 i1e", X),
    *special("ndtri logit", SHARE),
    *special("entr gamma", POSITIVE),
    *special("xlogy xlog1py rel_entr betaln gammainc gammaincc", POSITIVE, Data(3, low=1)),
    *traits("partial", *special("polygamma", 2, POSITIVE, kinds="iuf")),
    *special("betainc", 2.5, 1.5, SHARE),
    Case("nan_to_num", X, posinf=9, neginf=-9),
    Case("isclose", X, ROW, 0.5, 1, gives="bool"),
    Case("rsqrt", POSITIVE, oracle=in_torch(torch.rsqrt), gives="float", **REAL),
    Case("silu", X, oracle=with_limits(F.silu), gives="float", **REAL),
    Case("gelu", X, oracle=with_limits(F.gelu), gives="float", **REAL),
    Case("gelu", X, approximate=True, oracle=with_limits(tanh_gelu), gives="float", **REAL),
    Case("elu", X, 0.7, oracle=in_torch(F.elu), gives="float", **REAL),
    Case("leaky_relu", X, oracle=in_torch(F.leaky_relu), gives="float", **REAL),
    Case("leaky_relu", X, ROW, oracle=in_torch(F.prelu), gives="float", **REAL),
    Case("nextafter", X, ROW, gives="float", **REAL),
    *each("negative positive square sign", X, kinds="iufc"),
    Case("abs", X, kinds="iufc", gives="real"),
    Case("conj", X),
    *[Case(name, X, oracle=rounding(name), **REAL) for name in ("ceil", "floor", "trunc")],
    Case("round", X, oracle=rounding("round")),
    *each("add multiply", X, ROW),
    Case("subtract", X, ROW, kinds="iufc"),
    Case("divide", X, Data(3, low=1), gives="float"),
    *each("floor_divide remainder", X, Data(3, low=1), kinds="iuf"),
    Case("pow", POSITIVE, Data(3, low=0), kinds="iufc"),
    *each("maximum minimum fmax fmin", X, ROW, **REAL),
    *each("equal not_equal logical_and logical_or logical_xor", X, ROW, gives="bool"),
    *each("less less_equal greater greater_equal", X, ROW, gives="bool", **REAL),
    *each("isnan isinf isfinite logical_not", X, gives="bool"),
    Case("signbit", X, gives="bool", **REAL),
    *each("bitwise_and bitwise_or bitwise_xor", X, ROW, kinds="biu"),
    Case("bitwise_invert", X, kinds="biu"),
    *each("bitwise_left_shift bitwise_right_shift", X, Data(3, low=0), kinds="iu"),
    Case("clip", X, ROW, Data(2, 1), **REAL),
    Case("clip", X, 0, 1, **REAL),
    Case("clip", X, max=ROW, oracle=lambda x, max: np.minimum(x, max), **REAL),
    Case("where", fixed([True, False, True]), X, Data(2, 1)),
    Case("clone", X, oracle=np.copy),
    Case("astype", X, "complex64", oracle=np.astype, gives="complex64"),
    Case("astype", X, "bool", oracle=np.astype, gives="bool"),
    Case("astype", X, "int8", oracle=np.astype, gives="int8", **REAL),
    Case("astype", X, "float32", oracle=np.astype, gives="float32", **REAL),
    # Scalars on either side, 0-d and empty inputs.
    *traits(
        "partial",
        *each("add subtract multiply maximum floor_divide remainder pow", POSITIVE, 2, kinds="iuf"),
        *each("subtract pow", 2, Data(2, 3, low=0), kinds="iufc"),
        *each("multiply pow", POSITIVE, 0.5, gives="float"),
        Case("add", X, ROW, alpha=2, oracle=lambda a, b, alpha: a + alpha * b, kinds="iufc"),
        Case("less", X, 1, gives="bool", **REAL),
    ),
    *[Case("exp", Data(*shape), gives="float") for shape in [(), (0, 3)]],
    *[Case("add", Data(*shape), Data()) for shape in [(), (0, 3)]],
    *[
        Case("relu", Data(*shape), oracle=lambda x: np.maximum(x, 0), kinds="iuf")
        for shape in [(), (0,)]
    ],
)
CASES += [
    Case("detach", X, oracle=np.asarray).with_traits("view"),
    Case("real", X, gives="real").with_traits("view"),
    Case("imag", X, gives="real").with_traits("view"),
]
