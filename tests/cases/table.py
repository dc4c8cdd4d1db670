"""What a row of the case tables is, and how it becomes arguments and an expected result."""

from operator import attrgetter

import ml_dtypes
import numpy as np

import rawt

DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 bfloat16 float32 float64 complex64 complex128"
).split()


def numpy_dtype(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def kind_of(name):
    return "f" if name == "bfloat16" else np.dtype(name).kind


def float_for(name):
    """The dtype in which an op that needs floats gives its result."""
    if kind_of(name) in "fc":
        return name
    return "float64" if numpy_dtype(name).itemsize >= 4 else "float32"


class Data:
    """An input in the dtype under test. Integers are small, floats lie between `low` and `high`."""

    def __init__(self, *shape, low=-3, high=3, then=None):
        self.shape, self.low, self.high, self.then = shape, low, high, then

    def make(self, rng, dtype):
        kind = kind_of(dtype)
        if kind in "fc":
            values = rng.uniform(self.low, self.high, self.shape)
            if kind == "c":
                values = values + 1j * rng.uniform(0.1, 1, self.shape)
        else:
            low = int(np.ceil(self.low if kind == "i" else max(self.low, 0)))
            high = 1 if kind == "b" else int(self.high)
            values = rng.integers(min(low, high), high + 1, self.shape)
        return np.asarray(self.then(values) if self.then else values).astype(numpy_dtype(dtype))


def fixed(values, dtype=None):
    """An input whose dtype and values do not vary, such as indices."""
    return np.array(values, dtype)


class Case:
    """A call of `op`, with an oracle that takes the same arguments as NumPy arrays.

    `kinds` are the dtype kinds that the op takes; it must refuse the others. `gives` names the
    rule for the dtype of each result. `check` turns results that are not unique into ones that are.
    """

    def __init__(self, op, *args, oracle=None, kinds="biufc", gives="same", check=None, **options):
        self.op, self.args, self.options = op, args, options
        self.oracle = attrgetter(op)(np) if oracle is None else oracle
        self.kinds, self.gives, self.check = kinds, gives.split(), check
        self.traits = set()

    def with_traits(self, *traits):
        """view: shares memory. host: gives Python values. sized: the shape depends on values.

        creates: takes no tensor. pointwise: no sums, so any float may go in. tame: only inputs
        like the table's have one right answer. partial: the kinds left out are just not tested.
        unbatched: the first axis is cut to a given length, so it cannot stand for a batch.
        """
        self.traits.update(traits)
        return self

    def arguments(self, dtype, seed=0):
        """Positional and keyword arguments as NumPy arrays."""
        rng = np.random.default_rng(seed)
        made = map_leaves(lambda x: x.make(rng, dtype), (self.args, self.options), Data)
        return made[0], made[1] | ({"dtype": dtype} if "creates" in self.traits else {})

    def call(self, args, options):
        result = attrgetter(self.op)(rawt)(*args, **options)
        return list(result) if isinstance(result, tuple) else [result]

    def expected(self, args, options):
        def widen(array):
            kind = kind_of(array.dtype.name)
            if kind in "fc" or (self.gives[0] in FLOAT_RULES and array.dtype.name == args_dtype):
                return array.astype(complex if kind == "c" else float)
            return array

        args_dtype = next((x.dtype.name for x in leaves(args, np.ndarray)), None)
        args, options = map_leaves(widen, (args, options), np.ndarray)
        options = {
            name: value
            for name, value in options.items()
            if (name, "creates" in self.traits) != ("dtype", True)
        }
        with np.errstate(all="ignore"):
            result = self.oracle(*args, **options)
        return list(result) if isinstance(result, tuple | list) else [result]

    def result_dtype(self, position, dtype):
        rule, kind = self.gives[min(position, len(self.gives) - 1)], kind_of(dtype)
        floating = float_for(dtype)
        real = {"complex64": "float32", "complex128": "float64"}
        wide = real.get(floating, floating) == "float64"
        return {
            "same": dtype,
            "real": real.get(dtype, dtype),
            "sum": {"b": "int64", "i": "int64", "u": "uint64"}.get(kind, dtype),
            "float": floating,
            "realfloat": real.get(floating, floating),
            "complex": "complex128" if wide else "complex64",
            "fftreal": "float64" if wide else "float32",
        }.get(rule, rule)


FLOAT_RULES = ("float", "realfloat", "complex", "fftreal")


def map_leaves(function, value, leaf_type):
    if isinstance(value, leaf_type):
        return function(value)
    if isinstance(value, dict):
        return {key: map_leaves(function, item, leaf_type) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_leaves(function, item, leaf_type) for item in value)
    return value


def leaves(value, leaf_type):
    found = []
    map_leaves(found.append, value, leaf_type)
    return found


def traits(names, *cases):
    return [case.with_traits(*names.split()) for case in cases]
