"""`assert_close` and the pytest plugin."""

import numpy as np
import pytest

from rawt.testing import assert_close


def test_assert_close_compares_across_backends_by_dtype(backend):
    host = np.array([[1, 2], [np.nan, np.inf]], np.float32)
    assert_close(backend.array(host), host * np.float32(1 + 5e-6))
    assert_close(backend.array(host), host.astype(float) + 1e-7, check_dtype=False)
    assert_close(backend.array([0.1], "float32"), [0.1])
    with pytest.raises(
        AssertionError, match=r"2 of 4 elements differ .* at \(0, 1\): 2.0, not 3.0"
    ):
        assert_close(backend.array(host), host * np.float32(1.5))


@pytest.mark.parametrize(
    ("actual", "expected", "options", "message"),
    [
        (np.ones(2), np.ones((1, 2)), {}, "shape"),
        (np.ones(2), np.ones(2, np.float32), {}, "dtype"),
        (np.ones(1), np.ones(1) + 1e-8, {}, "1 of 1"),
        (np.array([2**62]), np.array([2**62 + 1]), {}, "1 of 1"),
        (np.array([2**62]), [2**62 + 1], {}, "1 of 1"),
        (np.array([1], np.uint8), [-1], {}, "1 of 1"),
        (np.array([1]), [1.5], {}, "1 of 1"),
        (np.array([np.nan]), np.array([np.nan]), {"equal_nan": False}, "nan"),
        (np.array([np.inf]), np.array([-np.inf]), {"rtol": 1}, "inf"),
        (np.array([True]), np.array([False]), {}, "True, not False"),
    ],
)
def test_assert_close_fails(actual, expected, options, message):
    with pytest.raises(AssertionError, match=message):
        assert_close(actual, expected, **options)


def test_the_plugin_serves_a_downstream_project(pytester):
    pytester.makeconftest(
        """
        import sys
        sys.modules["cupy"] = None  # missing, whatever is installed
        pytest_plugins = ["rawt.testing.plugin"]
        """
    )
    pytester.makepyfile(
        """
        import pytest, rawt

        @pytest.mark.rawt_backends("numpy", "strict", "cupy")
        def test_it(backend, xp, native_kernels):
            assert xp.ones(1).backend == rawt.ones(1).backend == backend.name
        """
    )
    run = pytester.runpytest_subprocess
    result = run("-rs")
    result.assert_outcomes(passed=4, skipped=2)
    result.stdout.fnmatch_lines(["*backend cupy is not available*"])
    run("--rawt-backends=numpy,cupy").assert_outcomes(passed=2, errors=2)
    assert run("--rawt-backends=numpi").ret == pytest.ExitCode.USAGE_ERROR


def test_the_second_gpus_label_skips_where_there_is_one_gpu(pytester):
    """NumPy's one device stands in for that GPU."""
    pytester.makeconftest(
        """
        pytest_plugins = ["rawt.testing.plugin"]

        def pytest_configure(config):
            from rawt.testing.plugin import _PLACES

            _PLACES.update({"cupy": ("numpy", "cpu"), "cupy-gpu1": ("numpy", "cuda:1")})
        """
    )
    pytester.makepyfile("def test_it(backend): assert backend.label == 'cupy'")
    result = pytester.runpytest_subprocess("--rawt-backends=cupy,cupy-gpu1")
    result.assert_outcomes(passed=1, skipped=1)
