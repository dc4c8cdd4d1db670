"""The case table through `torch.onnx.export` and ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
import torch
from cases import each_case
from tracing import arrays_of, as_portable, assert_case, takes_arrays

import rawt

pytestmark = pytest.mark.filterwarnings("ignore:.*LeafSpec.* is deprecated")  # inside the exporter

# The exporter, or ONNX Runtime, lacks a function that these need.
UNTRANSLATED = """hypot erfinv lgamma digamma adaptive_avg_pool3d cumulative_prod searchsorted isin
    histogram interp linalg.matrix_norm linalg.det linalg.slogdet linalg.inv linalg.solve linalg.qr
    linalg.solve_triangular linalg.lstsq linalg.cholesky linalg.svd linalg.svdvals linalg.pinv
    linalg.eig linalg.eigvals linalg.eigh linalg.eigvalsh linalg.matrix_rank linalg.expm
    linalg.lu_factor linalg.lu_solve linalg.cholesky_solve special.gamma special.betaln
    special.polygamma special.gammainc special.gammaincc""".split()


def exported(function, *arrays):
    class Module(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    program = torch.onnx.export(Module().eval(), tuple(map(torch.tensor, arrays)), verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    return session.run(None, {x.name: array for x, array in zip(session.get_inputs(), arrays)})


def is_exported(case):
    is_complex = case.op.startswith("fft.") or "complex" in case.result_dtype(0, "float32")
    return takes_arrays(case) and not is_complex and case.op not in UNTRANSLATED


@pytest.mark.thorough(except_ops="max remainder")
@each_case(is_exported, once_per_op=True)
def test_onnx_runtime_gives_the_oracles_result(case):
    arrays = arrays_of(case)
    assert_case(case, exported(as_portable(case), *arrays), arrays)


def test_the_stand_ins_keep_ties_nan_and_the_ends_of_the_range():
    sizes = [
        0,
        1e-45,
        2.0**-126,
        2.0**-125,
        0.7,
        1,
        1.5,
        2 - 2.0**-23,
        3.4028235e38,
        np.inf,
        np.nan,
    ]
    x = np.float32([*sizes, *np.negative(sizes), *sizes])
    x[np.isnan(x)] = np.nan

    @rawt.portable
    def function(x):
        pairs = x[:, None], x
        return rawt.nextafter(*pairs), rawt.copysign(*pairs), x.argsort(), x.min(), x**0.5

    with np.errstate(all="ignore"):
        expected = [np.nextafter(x[:, None], x), np.copysign(x[:, None], x), x.argsort(stable=True)]
        expected += [x.min(), np.where(np.isinf(x), np.inf, np.sqrt(x))]
    for found, wanted in zip(exported(function, x), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
