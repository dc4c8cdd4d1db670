"""Absurd arguments are refused at once, by name, and the same on every backend."""

import inspect
import subprocess
import sys
from operator import attrgetter

import numpy as np
import pytest
import torch
from cases import each_case
from support import on_backend

import rawt


def with_one_int_replaced(value, number):
    if type(value) is int:
        yield number
    elif type(value) in (list, tuple):
        for i, item in enumerate(value):
            for other in with_one_int_replaced(item, number):
                yield type(value)([*value[:i], other, *value[i + 1 :]])
    elif type(value) is dict:
        for key, item in value.items():
            yield from (value | {key: other} for other in with_one_int_replaced(item, number))


@pytest.mark.thorough(on="dask")
@pytest.mark.rawt_backends("numpy", "torch", "dask")
@each_case()
def test_a_huge_int_works_or_is_refused_by_name(case, backend):
    args, options = on_backend(backend, case.arguments("float32" if "f" in case.kinds else "int32"))
    bound = inspect.signature(attrgetter(case.op)(rawt)).bind(*args, **options)
    bound.apply_defaults()
    for number in (10**30, -(10**30), 2**62):
        for arguments in with_one_int_replaced((bound.args, bound.kwargs), number):
            try:
                with np.errstate(all="ignore"):
                    case.call(*arguments)
            except (rawt.RawtError, IndexError, OverflowError, ValueError) as error:
                assert str(error).startswith(f"{case.op.split('.')[-1]}: ")


def nested(depth, leaf=1.0):
    for _ in range(depth):
        leaf = [leaf]
    return leaf


def holding_itself():
    items = []
    items.append(items)
    return items


MANY = (1,) * 64


@pytest.mark.parametrize(
    ("op", "call"),
    [
        ("asarray", lambda: rawt.asarray(nested(65))),
        ("asarray", lambda: rawt.asarray(nested(5000))),
        ("asarray", lambda: rawt.asarray(nested(5000, rawt.ones(())))),
        ("asarray", lambda: rawt.asarray(holding_itself())),
        ("wrap", lambda: rawt.wrap(torch.ones((1, *MANY)))),
        ("zeros", lambda: rawt.zeros((1, *MANY))),
        ("uniform", lambda: rawt.random.uniform((1, *MANY))),
        ("reshape", lambda: rawt.ones(1).reshape((1, *MANY))),
        ("broadcast_to", lambda: rawt.ones(1).broadcast_to((1, *MANY))),
        ("tile", lambda: rawt.ones(1).tile((1, *MANY))),
        ("expand_dims", lambda: rawt.ones(MANY).expand_dims(0)),
        ("stack", lambda: rawt.stack([rawt.ones(MANY)] * 2)),
        ("index", lambda: rawt.ones(MANY)[None]),
        ("tensordot", lambda: rawt.tensordot(rawt.ones(MANY), rawt.ones(1), axes=0)),
    ],
)
def test_65_axes_are_refused(op, call, backend):
    with pytest.raises(rawt.ShapeError, match=f"^{op}: .*64 axes"):
        call()


def test_64_axes_are_taken(backend):
    assert (rawt.asarray(nested(64, 3.0)) + 1).shape == MANY


ABSURD = """
import resource, rawt
t = rawt.ones((1, 4, 4), backend="{backend}")
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
huge = 10**9
tall = t[0, :1, :1].broadcast_to((10**8 if t.backend == "dask" else 10**6, 1))
for call in [
    lambda: rawt.zeros((huge, huge), like=t),
    lambda: rawt.arange(huge**2, like=t),
    lambda: rawt.eye(huge, like=t),
    lambda: rawt.random.normal((huge, huge), like=t),
    lambda: t.pad([(huge, 0), (0, huge)], mode="reflect"),
    lambda: t.conv2d(t[None], padding=huge),
    lambda: t.conv_transpose2d(t[None], huge),
    lambda: t.max_pool2d(huge, 1, huge - 1),
    lambda: t.max_unpool2d(t.astype("int32"), (huge, huge)),
    lambda: t.scatter(t.astype("int32"), (1, huge, huge)),
    lambda: t.tile((huge, huge)),
    lambda: t.repeat(huge**2),
    lambda: t.dilate((1, huge, huge)),
    lambda: rawt.fft.fft(t, n=huge**2),
    lambda: t.conv2d(t[None], padding="same", dilation=huge),
    lambda: t[:0].reshape((0, huge, huge, huge)),
    lambda: rawt.linalg.svd(tall),
    lambda: rawt.linalg.qr(tall, mode="complete"),
    lambda: tall @ tall.T,
    lambda: rawt.vecdot(tall[:, None], tall),
]:
    try:
        call()
    except rawt.ShapeError as error:
        assert "GiB" in str(error), error
    else:
        raise SystemExit(f"line {{call.__code__.co_firstlineno}} did not raise")
"""


@pytest.mark.skipif(
    sys.platform != "linux", reason="RLIMIT_DATA caps all allocations only on Linux"
)
@pytest.mark.parametrize("name", ["numpy", "torch", "jax", "dask"])
def test_absurd_sizes_fail_at_once_under_a_memory_cap(name):
    done = subprocess.run(
        [sys.executable, "-c", ABSURD.format(backend=name)],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
