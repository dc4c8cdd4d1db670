"""`rawt.shapes` against the real results of ops. Windows and keys have their own files."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rawt
from rawt import shapes

SHAPES = st.lists(st.integers(0, 3), max_size=3).map(tuple)
AXIS = st.integers(-4, 3)
many = settings(max_examples=200)


def outcome(function):
    try:
        result = function()
    except (ValueError, IndexError) as error:
        return type(error)
    return getattr(result, "shape", result)


def assert_agree(planned, op, numpy=None):
    assert outcome(planned) == outcome(op)
    if numpy:
        ours, theirs = outcome(planned), outcome(numpy)
        assert ours == theirs or (isinstance(ours, type) and isinstance(theirs, type))


@many
@given(SHAPES, st.lists(st.integers(-1, 6), max_size=3))
def test_reshape(shape, new):
    x = np.zeros(shape)
    assert_agree(
        lambda: shapes.reshape(shape, new), lambda: rawt.reshape(x, new), lambda: x.reshape(new)
    )


@many
@given(SHAPES, st.lists(st.integers(0, 3), max_size=4))
def test_tile(shape, counts):
    x = np.zeros(shape)
    assert_agree(
        lambda: shapes.tile(shape, counts), lambda: rawt.tile(x, counts), lambda: np.tile(x, counts)
    )


@many
@given(SHAPES, st.none() | st.lists(AXIS, max_size=2).map(tuple), st.booleans())
def test_reduce(shape, axis, keepdims):
    x, options = np.zeros(shape), {"axis": axis, "keepdims": keepdims}
    assert_agree(
        lambda: shapes.reduce(shape, **options),
        lambda: rawt.sum(x, **options),
        lambda: x.sum(**options),
    )


@many
@given(st.lists(SHAPES, max_size=3), st.none() | AXIS)
def test_concat(parts, axis):
    arrays = [np.zeros(shape) for shape in parts]
    assert_agree(
        lambda: shapes.concat(parts, axis=axis),
        lambda: rawt.concat(arrays, axis=axis),
        lambda: np.concatenate(arrays, axis),
    )


@many
@given(SHAPES.filter(all), st.integers(0, 3), AXIS)
def test_take(shape, count, axis):
    x, indices = np.zeros(shape), np.zeros(count, int)
    assert_agree(
        lambda: shapes.take(shape, count, axis=axis), lambda: rawt.take(x, indices, axis=axis)
    )


@many
@given(SHAPES, st.lists(st.tuples(st.integers(-4, 4), st.integers(-4, 4)), max_size=3))
def test_pad(shape, widths):
    assert_agree(lambda: shapes.pad(shape, widths), lambda: rawt.pad(np.zeros(shape), widths))


@many
@given(st.integers(1, 9), st.integers(1, 4), st.integers(1, 4), st.integers(1, 3), st.booleans())
def test_same_padding(size, taps, stride, dilation, lower):
    x, kernel = rawt.arange(1, size + 1)[None], rawt.arange(1, taps + 1)[None, None]
    pairs = shapes.same_padding([size], taps, stride, dilation=dilation, lower=lower)
    named = x.conv1d(kernel, stride, "same_lower" if lower else "same", dilation=dilation)
    assert named.shape == (1, -(-size // stride))
    assert named.equals(x.conv1d(kernel, stride, pairs, dilation=dilation))


@many
@given(st.integers(-9, 9), st.integers(0, 6))
def test_wrap_index(i, length):
    assert shapes.wrap_index(i, length) == rawt.zeros(length)[:i].size == len(([0] * length)[:i])


@pytest.mark.parametrize(
    "sequence", [list, np.array, lambda x: [np.int8(n) for n in x], rawt.asarray]
)
def test_any_sequence_of_ints_is_a_shape(sequence):
    assert rawt.zeros(sequence([2, 3])).permute_dims(sequence([1, 0])).shape == (3, 2)
    assert shapes.conv(sequence([1, 5, 5]), sequence([2, 1, 3, 3]), sequence([1, 2])) == (2, 3, 2)
