"""Every spelling on the porting page runs, stays lazy on Dask, and matches NumPy's backend."""

import re
from pathlib import Path

import dask
import numpy as np
import pytest
from support import NARROWED, assert_values

import rawt

PAGE = (Path(__file__).parents[2] / "docs" / "porting.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| (`[A-Za-z]\w*`.*?) \| `(.+)` \|$", PAGE, re.MULTILINE)
UNSEEDED = re.compile(r"^(rawt\.(empty|random)|t\.(uniform|normal|integers)_)(?!.*seed)")
GIVES_HOST_VALUES = re.compile(
    r"item|tolist|to_numpy|to_string|hash|equals|allclose|_index\(|max_difference|^bool|^float"
)


def evaluate(spelling, backend, tensor):
    rng = np.random.default_rng(0)
    shapes = {"t": (2, 3), "u": (2, 3), "x1": (2, 3, 7), "x2": (2, 3, 6, 7), "x3": (1, 3, 4, 5, 4)}
    shapes |= {f"k{rank}": (4, 3, *[3] * rank) for rank in (1, 2, 3)}
    hosts = {name: rng.uniform(0.1, 0.9, shape) for name, shape in shapes.items()}
    hosts |= {"s": [[-1.5, 0, 2.5], [3.25, -0.5, 1]], "m": rng.random((3, 3)) + 3 * np.eye(3)}
    names = {name: tensor(host, dtype="float32") for name, host in hosts.items()}
    names |= {"i": tensor([[2, 0], [1, 1]], dtype="int32"), "backend": backend}
    with rawt.config(backend="numpy"):
        return eval(spelling, names | {"rawt": rawt, "np": np})


def assert_same(actual, expected, backend, spelling):
    if isinstance(expected, rawt.RawTensor):
        assert (actual.backend, actual.shape) == (backend.name, expected.shape)
        assert actual.dtype.name in (expected.dtype.name, NARROWED.get(expected.dtype.name))
        if not UNSEEDED.search(spelling):
            assert_values(actual, expected.to_numpy(), "float32")
    elif isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, backend, spelling)
    elif isinstance(expected, np.ndarray):
        assert_values(rawt.wrap(actual), expected)
    elif spelling.startswith("repr") or spelling == "t.device_type":
        assert isinstance(actual, str)
    else:
        assert actual == (pytest.approx(expected) if isinstance(expected, float) else expected)


def test_the_page_lists_every_member():
    assert sum(members.count("`") // 2 for members, _ in ROWS) == 259


@pytest.mark.thorough(on="jax")
@pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")
@pytest.mark.parametrize("spelling", dict.fromkeys(spelling for _, spelling in ROWS))
def test_spelling(spelling, backend):
    if "64" in spelling and "rawt." in spelling and not backend.supports("int64"):
        with pytest.raises(rawt.DTypeError, match="has no"):
            evaluate(spelling, backend.name, backend.tensor)
        return
    expected = evaluate(spelling, "numpy", rawt.namespace("numpy").asarray)
    scheduler = (
        dask.get if GIVES_HOST_VALUES.search(spelling) else lambda *_, **__: pytest.fail("computed")
    )
    with dask.config.set(scheduler=scheduler):
        actual = evaluate(spelling, backend.name, backend.tensor)
    assert_same(actual, expected, backend, spelling)
    if "==" in spelling:
        assert actual is True
