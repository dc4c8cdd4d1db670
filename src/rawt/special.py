"""SciPy's special functions, of real numbers. Integers give floats.

An argument outside a function's domain gives NaN.
"""

from rawt.ops.elementwise.special import digamma, erf, erfc, erfinv
from rawt.ops.elementwise.special import lgamma as gammaln
from rawt.ops.special.functions import (
    betainc,
    betaln,
    entr,
    erfcx,
    expit,
    gamma,
    gammainc,
    gammaincc,
    i0,
    i0e,
    i1,
    i1e,
    log_expit,
    log_ndtr,
    logit,
    ndtr,
    ndtri,
    polygamma,
    rel_entr,
    xlog1py,
    xlogy,
)

# fmt: off
__all__ = [
    "betainc", "betaln", "digamma", "entr", "erf", "erfc", "erfcx", "erfinv", "expit", "gamma",
    "gammainc", "gammaincc", "gammaln", "i0", "i0e", "i1", "i1e", "log_expit", "log_ndtr", "logit",
    "ndtr", "ndtri", "polygamma", "rel_entr", "xlog1py", "xlogy",
]
# fmt: on
