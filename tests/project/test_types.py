"""What a user's type checker, and code that reads annotations, make of rawt."""

import inspect
import re
import subprocess
import sys
import typing

import pytest
import released_api

import rawt

PROGRAM = """
from typing import assert_type

import numpy as np

import rawt
from rawt import RawTensor
from rawt.typing import Ints, Padding, PadMode, TensorLike, ValuesIndices


@rawt.portable
def smooth(x: RawTensor, kernel: RawTensor, *, padding: Padding = "same") -> RawTensor:
    return x.conv1d(kernel, padding=padding).relu() * 2


@rawt.fuse
def gate(a: RawTensor, scale: float = 1.0) -> RawTensor:
    return (a * scale + 1).sigmoid()


class Layer:
    @rawt.portable
    def forward(self, x: RawTensor, axis: Ints = 0) -> RawTensor:
        return x.sum(axis=axis)


def framed(x: TensorLike, mode: PadMode, dtype: rawt.DType) -> RawTensor:
    return rawt.pad(x, [(1, 1)], mode=mode).astype(dtype)


t, array, wanted = rawt.ones((1, 4)), np.ones((1, 4)), bool(input())
smooth(t, t)
smooth(array, array[None], padding=1)
smooth(kernel=t, x=t)
Layer().forward(array, axis=1)
rawt.portable(gate)(array, scale=2)
framed(array, "edge", rawt.float32)
assert_type(gate(t, scale=2), RawTensor)
assert_type(t.dtype, rawt.DType)
assert_type(t.max_pool1d(2), RawTensor)
assert_type(t.max_pool2d(2, return_indices=True), ValuesIndices)
assert_type(rawt.max_pool3d(t, 2, return_indices=wanted), RawTensor | ValuesIndices)
assert_type(t.add_(1).T[0] > 0, RawTensor)
"""
SLIPS = """
smooth(array)
smooth(array, array, pading=1)
smooth(array, array, padding="sane")
smooth("x", array)
Layer().forward(array, axis="rows")
gate(t, scale="2")
gate(t, 1, 2)
t.max_pool1d(2).indices
t.max_pool1d(2, return_indices=True).relu()
t.pad([(1, 1)], mode="mirror")
t.scatter(t, 4, reduce="sum")
t.scatter_into_(t, 1, reduce="sum")
t.top_k(1, mode="biggest")
t.searchsorted(1, side="middle")
t.flatten(order="K")
rawt.meshgrid(t, indexing="yx")
rawt.fft.fft(t, norm="unit")
rawt.linalg.qr(t, mode="full")
rawt.linalg.matrix_norm(t, ord="frobenius")
framed(t, "edge", "float32")
t + "1"
"""


def test_mypy_passes_a_program_and_finds_each_slip(tmp_path):
    lines = (PROGRAM + SLIPS).splitlines()
    (tmp_path / "user.py").write_text("\n".join(lines))
    # Following these would take minutes, and rawt types their arrays as Any.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = True\n[mypy-torch.*,jax.*,dask.*]\nfollow_imports = skip\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "user.py"], cwd=tmp_path, capture_output=True, text=True
    )
    numbers = re.findall(r"^user\.py:(\d+): error", done.stdout, re.MULTILINE)
    assert {lines[int(n) - 1] for n in numbers} == set(SLIPS.strip().splitlines()), done.stdout


def public_functions():
    modules = [sys.modules[name] for name in released_api.MODULES.split() if "plugin" not in name]
    owners = [rawt.RawTensor, rawt.random.Generator, rawt.DType, rawt.namespace("numpy"), *modules]
    for owner in owners:
        for name, value in vars(owner).items():
            function = value.fget if isinstance(value, property) else value
            is_public = name[0] != "_" or (name.endswith("__") and "annotate" not in name)
            if inspect.isfunction(function) and is_public:
                yield function


def test_annotations_can_be_read_at_run_time():
    functions = set(public_functions())
    assert len(functions) > 350
    for function in functions:
        hints = typing.get_type_hints(function)
        assert set(hints) - {"self"} == {*inspect.signature(function).parameters, "return"} - {
            "self"
        }
    assert typing.get_type_hints(rawt.exp) == {
        "x": rawt.typing.TensorLike,
        "return": rawt.RawTensor,
    }
    assert isinstance(rawt.float32, rawt.DType)


def literals(hint):
    if typing.get_origin(hint) is typing.Literal:
        return set(typing.get_args(hint))
    return {value for part in typing.get_args(hint) for value in literals(part)}


@pytest.mark.parametrize("module", [rawt, rawt.linalg, rawt.fft], ids=lambda m: m.__name__)
def test_string_options_are_literals(module):
    options = [
        (function, parameter)
        for function in vars(module).values()
        if inspect.isfunction(function)
        for parameter in inspect.signature(function).parameters.values()
        if isinstance(parameter.default, str)
    ]
    assert options
    for function, parameter in options:
        assert parameter.default in literals(typing.get_type_hints(function)[parameter.name])
