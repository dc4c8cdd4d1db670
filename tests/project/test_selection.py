"""The markers of the quick run, and `--op`, on a small suite with this one's `conftest.py`."""

from pathlib import Path

import pytest
from hypothesis import settings

TESTS = Path(__file__).parents[1]
SUITE = """
import pytest
from cases import CASES, each_case

FEW = ("abs", "exp", "sin", "softplus")
ROWS = [next(case for case in CASES if case.op == op) for op in FEW]


@pytest.mark.sampled(dask=2)
@pytest.mark.thorough(on="numpy", except_ops="sin")
@pytest.mark.rawt_backends("numpy", "dask", "jax-x64")
@pytest.mark.parametrize("case", ROWS, ids=FEW)
def test_rows(case, backend): ...


@pytest.mark.thorough(size=2)
@pytest.mark.parametrize(("row", "size"), [(ROWS[3], 1), (ROWS[3], 2)], ids=["one", "two"])
def test_pairs(row, size): ...


@pytest.mark.thorough
@each_case(lambda case: case.op == "tan", once_per_op=True)
def test_slow(case): ...


@pytest.mark.quick(on="jax-x64", name="exp")
@pytest.mark.rawt_backends("jax-x64")
@pytest.mark.parametrize("name", FEW)
def test_names(name, backend): ...


def test_plain(): ...
"""


@pytest.fixture
def collect(pytester):
    """In this process, where the libraries are imported already."""
    pytester.makeconftest(
        (TESTS / "conftest.py").read_text().replace("gc.freeze()", "").replace(', "pytester"', "")
    )
    pytester.makepyfile(test_suite=SUITE)
    return lambda *options: pytester.runpytest_inprocess(
        "--collect-only", "-q", "-W", "ignore::pytest.PytestAssertRewriteWarning", *options
    )


@pytest.fixture(autouse=True)
def own_state(monkeypatch):
    monkeypatch.setattr("cases.ONLY_OPS", set())
    profile = settings.get_profile("rawt")
    yield
    settings.register_profile("rawt", profile)
    settings.load_profile("rawt")


def names(result):
    assert result.ret == pytest.ExitCode.OK
    return {line.partition("::test_")[2] for line in result.outlines if "::" in line}


def test_markers_choose_the_quick_run(collect):
    assert names(collect()) == {
        *("rows[numpy-sin]", "rows[dask-abs]", "rows[dask-sin]"),
        *("pairs[one]", "names[jax-x64-exp]", "plain"),
    }
    assert len(names(collect("--thorough"))) == 20


def test_op_takes_its_rows_and_imports_no_other_file(collect, pytester):
    pytester.makepyfile(test_other="raise ImportError")
    expected = {"rows[dask-exp]", "rows[dask-softplus]", "pairs[one]", "names[jax-x64-exp]"}
    assert names(collect("--op", "softplus,exp")) == expected
    assert names(collect("--op", "softplus", "--op", "exp")) == expected


def test_an_unknown_op_is_refused_with_a_hint(collect):
    result = collect("--op", "det")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*no row*'det'; did you mean linalg.det?"])


def test_a_marker_with_an_unknown_backend_is_refused(collect, pytester):
    pytester.makepyfile(test_typo="import pytest\n@pytest.mark.thorough(on='jx')\ndef test(): ...")
    collect().stderr.fnmatch_lines(["*unknown backends*jx*"])
