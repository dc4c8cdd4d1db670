"""What `jit` promises about signatures, Python state, writes, errors and draws."""

import dataclasses
import gc
import math
import threading
import traceback
import warnings
import weakref
from collections import OrderedDict, namedtuple

import numpy as np
import pytest
from support import assert_tensor, assert_values

import rawt

Pair = namedtuple("Pair", "first second")
SCALE = 2


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: object
    name: str = "dense"


def counted(function, **options):
    """The jitted function, and a list that grows each time it is recorded."""
    recordings = []

    def noted(*args, **kwargs):
        recordings.append(None)
        return function(*args, **kwargs)

    return rawt.jit(noted, **options), recordings


def floats(backend, values):
    return backend.tensor(values, "float32")


def test_containers_and_bare_arrays(backend):
    @rawt.jit
    def f(layer, pair, *, extra):
        total = layer.weight * pair.first + extra["shift"][0]
        return OrderedDict(layer=Layer(total, layer.name), rest=Pair(pair.second, [None, 3]))

    a, b = (backend.array(values, "float32") for values in ([1, 2], [3, 4]))
    result = f(Layer(a, "x"), Pair(b, None), extra={"shift": [a]})
    assert type(result) is OrderedDict and result["rest"] == Pair(None, [None, 3])
    assert (result["layer"].name, type(result["layer"].weight)) == ("x", type(a))
    assert_tensor(rawt.wrap(result["layer"].weight), [4, 10], "float32", backend)
    wrapped = f(Layer(rawt.wrap(a), "x"), Pair(b, None), extra={"shift": [a]})
    assert_tensor(wrapped["layer"].weight, [4, 10], "float32", backend)


def test_what_is_in_the_signature():
    f, recordings = counted(lambda x, n=1, rate=0.5: x[:n] * rate)
    x = np.arange(4, dtype="float32")
    for rate in (0.5, 0.25, np.inf):
        assert f(x + 1, 2, rate).tolist() == [rate, 2 * rate]
    assert len(recordings) == 1
    assert f(x, 3, 1.0).tolist() == [0, 1, 2]
    assert f(x, True, 1.0).tolist() == [0]
    assert f(x.astype("float64"), 3, 1.0).dtype == np.float64
    assert f(x[:3], 3, 1.0).shape == (3,)
    with rawt.config(check_values=False):
        f(x, 3, 1.0)
    assert f(x, rate=1.0, n=3).tolist() == [0, 1, 2]
    assert len(recordings) == 7
    f(x, 2, 9.0), f(x, 3, 9.0)
    assert len(recordings) == 7


def test_floats_are_computed_as_python_does(backend):
    def f(x, a, b):
        return x * (1e8 + a - 1e8) + np.sqrt(b) + (a > 0), a / b

    jitted, recordings = counted(f)
    x = floats(backend, [1, 2])
    for a, b in [(0.5, 4.0), (0.25, 9.0), (-1.0, 1.0), (3.0, 16.0)]:
        result, ratio = jitted(x, a, b)
        assert_tensor(result, f(np.array([1, 2]), a, b)[0], "float32", backend)
        assert (type(ratio), ratio) == (float, a / b)
    assert len(recordings) == 2  # one for each answer to `a > 0`
    with pytest.raises(ZeroDivisionError):
        jitted(x, 1.0, 0.0)


@pytest.mark.parametrize(
    "use",
    [
        lambda x, a: x * math.exp(a),
        lambda x, a: x.clip(-a, a),
        lambda x, a: x**a,
        lambda x, a: x.add(x, alpha=a),
        lambda x, a: x.leaky_relu(a) - 1,
        lambda x, a: x.layer_norm(eps=a),
        lambda x, a: x.quantile(a / 4),
        lambda x, a: rawt.where(x > a, a, x),
        lambda x, a: rawt.full((2,), a),
        lambda x, a: rawt.full_like(x, a),
        lambda x, a: rawt.asarray([a, 1]),
        lambda x, a: rawt.asarray([[a, 0], [0, a]], dtype="float32"),
        lambda x, a: rawt.linspace(0, a, 3),
        lambda x, a: rawt.arange(0, 4, a),
        lambda x, a: rawt.pad(x, [(1, 1)], value=a),
        lambda x, a: x.clone().fill_(a),
        lambda x, a: x.astype("int32") * a,
        lambda x, a: x.astype("int32") < a,
        lambda x, a: x.astype("float16") * a,
        lambda x, a: (x.astype("int32") + 1_700_000_000) - (a + 1.7e9),
        lambda x, a: rawt.random.normal(3, a, a, seed=1),
        lambda x, a: rawt.random.uniform(3, -a, a, seed=1),
        lambda x, a: x.isclose(x + 1, atol=a),
        lambda x, a: x.nan_to_num(nan=a),
        lambda x, a: x.histogram(2, range=(0, a))[1],
        lambda x, a: x[: int(a)],
    ],
)
@pytest.mark.rawt_backends("numpy", "torch", "jax")
@pytest.mark.thorough(on="jax")
def test_a_float_goes_wherever_a_number_does(use, backend):
    jitted, x = rawt.jit(use), floats(backend, [0.5, 1.25, 3])
    for a in (0.1, 2.0, 1.5):
        result, eager = jitted(x, a), rawt.portable(use)(x, a)
        assert result.dtype is eager.dtype
        assert_values(result, eager.to_numpy().astype(float))


def test_other_objects_are_refused_unless_static():
    class Options:
        power = 2

    def f(x, options):
        return x**options.power

    x = np.arange(3)
    with pytest.raises(rawt.TraceError, match=r"jit: options is of type Options.*static_argnames"):
        rawt.jit(f)(x, Options())
    with pytest.raises(rawt.TraceError, match=r"jit: options\['a'\]\[1\] is of type set"):
        rawt.jit(f)(x, {"a": [1, set()]})
    static = rawt.jit(static_argnames="options")(f)
    assert static(x, Options()).tolist() == static(x, options=Options()).tolist() == [0, 1, 4]
    with pytest.raises(rawt.TraceError, match="options is static, but a list cannot be hashed"):
        static(x, [])
    with pytest.raises(ValueError, match="static_argnames has 'option', but"):
        rawt.jit(f, static_argnames=["option"])
    with pytest.raises(rawt.TraceError, match=r"the result\[1\] is of type Options"):
        rawt.jit(lambda x: (x, Options()))(x)


def test_a_changed_container_is_refused():
    def f(params):
        params["w"] = params["w"] + 1

    with pytest.raises(rawt.TraceError, match="changes a list, dict or dataclass"):
        rawt.jit(f)({"w": rawt.ones(2)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda k: (np.ones(k + 1), 1, 1.0), "the shape of x keeps changing"),
        (lambda k: (np.ones(2), k, 1.0), "the value of n keeps changing"),
        (lambda k: (np.ones(2), 1, k / 3), "Python needs the value of a"),
    ],
)
def test_a_function_that_keeps_recording_says_why_once(arguments, message):
    f = rawt.jit(lambda x, n, a: x * n * math.exp(a))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for k in range(30):
            f(*arguments(k))
    assert [(message in str(one.message), one.filename) for one in caught] == [(True, __file__)]


@pytest.mark.filterwarnings("ignore:jit")
def test_the_cache_is_bounded():
    f, recordings = counted(lambda x, n: x + n)
    for n in [*range(100), 99, 0]:
        f(np.ones(1), n)
    assert len(recordings) == 101


def test_tensors_from_outside_are_read_at_each_call(backend):
    class Model:
        weight = floats(backend, [1, 2])

    bias = floats(backend, [10, 20])
    f, recordings = counted(lambda x: x * Model.weight + bias)
    x = floats(backend, [1, 1])
    assert f(x).tolist() == [11, 22]
    Model.weight[0] = 5
    bias += 1
    assert (f(x).tolist(), len(recordings)) == ([16, 23], 1)


def test_a_bare_array_from_outside_is_read_at_each_call(backend):
    table = np.array([1, 2], "float32")
    f = rawt.jit(lambda x: x * rawt.asarray(table, like=x) + x[np.array([1, 0])])
    x = floats(backend, [1, 3])
    assert f(x).tolist() == [4, 7]
    table[0] = 9
    assert f(x).tolist() == [12, 7]


def test_rebinding_is_seen(monkeypatch):
    shift = rawt.asarray(1)
    f = rawt.jit(lambda x: x * SCALE + shift)
    assert f(rawt.asarray(1)).item() == 3
    shift = rawt.asarray(10)
    assert f(rawt.asarray(1)).item() == 12
    monkeypatch.setitem(globals(), "SCALE", 5)
    assert f(rawt.asarray(1)).item() == 15


def test_bins_from_outside_are_read_at_each_call():
    edges = np.array([0.0, 1, 4])
    f = rawt.jit(lambda x: x.histogram(edges)[0])
    assert f(np.arange(4.0)).tolist() == [1, 3]
    edges[1] = 3
    assert f(np.arange(4.0)).tolist() == [3, 1]


def test_results_are_new_and_views_stay_views(backend):
    f = rawt.jit(lambda x: (x, x[1:], rawt.zeros(2), rawt.asarray(np.zeros(2, "f4"), like=x)))
    x = floats(backend, [1, 2, 3])
    for _ in range(2):
        same, view, made, imported = f(x)
        assert (same is x, made.tolist(), imported.tolist()) == (True, [0, 0], [0, 0])
        for t in (view, made, imported):
            t[0] = 7
        assert x.tolist() == [1, 7, 3]


def test_writes_land_and_need_a_mutable_tensor(backend):
    total = floats(backend, 0)

    @rawt.jit
    def f(x, i):
        x[i] += 1
        total.add_(x.sum())

    x = floats(backend, [0, 0, 0])
    tail = x[1:]
    for i in (2, -1, 0):
        f(x, backend.tensor(i, "int32"))
    assert (x.tolist(), tail.tolist(), total.item()) == ([1, 0, 2], [0, 2], 6)
    with pytest.raises(rawt.ImmutableError):
        f(x.unwrap(), 0)


def test_overlapping_arguments_give_the_eager_result(backend):
    @rawt.jit
    def f(a, b):
        a += 1
        return b * 1

    x = floats(backend, [0, 0, 0])
    assert f(x[:2], floats(backend, [5, 5])).tolist() == [5, 5]
    assert f(x[:2], x[1:]).tolist() == [2, 0]
    assert f(x, x).tolist() == [3, 3, 1]


def test_a_write_to_a_bare_array_that_may_be_new_is_refused():
    with pytest.raises(rawt.TraceError, match="writes to a bare array"):
        rawt.jit(lambda x: rawt.asarray(np.zeros(2)).add_(x))(np.ones(2))


@pytest.mark.rawt_backends(skip=["dask"])
def test_a_call_that_raises_has_written_nothing(backend):
    generator = rawt.random.Generator(3)

    @rawt.jit
    def f(x, whole, i):
        x[0] = 9
        x[1:][1] = 8
        whole += generator.uniform(3)
        return x[i]  # the line that fails

    x, whole = floats(backend, [1, 2, 3]), floats(backend, [0, 0, 0])
    for _ in range(2):
        with pytest.raises(IndexError, match="index: an index is out of range") as raised:
            f(x, whole, backend.tensor(3, "int32"))
        assert (x.tolist(), whole.tolist()) == ([1, 2, 3], [0, 0, 0])
        frames = traceback.extract_tb(raised.tb)
        assert any(frame.line.endswith("# the line that fails") for frame in frames)
    assert f(x, whole, backend.tensor(2, "int32")).item() == 8
    assert_values(whole, rawt.random.Generator(3).uniform(3, backend="numpy").to_numpy())


@pytest.mark.rawt_backends(skip=["dask"])
def test_a_check_is_made_although_its_result_is_unused(backend):
    f = rawt.jit(lambda a: (rawt.linalg.cholesky(a), a + 1)[1])
    with pytest.raises(rawt.LinAlgError, match="cholesky"):
        f(floats(backend, [[-1]]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x[x > 0],
        lambda x: x * float(x[0]),
        lambda x: x[: x.argmax()],
        lambda x: x.tolist(),
        lambda x: x.unwrap().to_numpy(),
        lambda x: rawt.zeros(x.argmax()),
        lambda x: list(range(x.argmax())),
    ],
)
def test_reading_a_value_is_refused_at_the_users_line(function):
    line = function.__code__.co_firstlineno
    with pytest.raises(rawt.TraceError, match=rf"cond.*test_jit.py, line {line}\)"):
        rawt.jit(function)(np.ones(3))


def test_constants_can_be_read():
    f = rawt.jit(lambda x: x[: int(rawt.asarray([1, 1]).sum())][rawt.arange(2) > 0])
    assert f(np.arange(5)).tolist() == [1]


def test_a_tensor_that_escapes_is_refused():
    kept = []
    rawt.jit(lambda x: kept.append(x * 2))(np.ones(2))
    assert "shape=(2,)" in repr(kept[0])
    for use in (lambda t: t + 1, lambda t: t.tolist(), rawt.jit(lambda t: t + 1)):
        with pytest.raises(rawt.TraceError, match="used outside the function"):
            use(kept[0])


@pytest.mark.rawt_backends(skip=["strict"])
def test_a_generator_advances_at_each_call(backend):
    outer, given, twin = (rawt.random.Generator(seed) for seed in (1, 2, 1))
    f, recordings = counted(lambda g: (outer.normal(3), g.integers(3, 0, 99), outer.uniform(2)))
    for seed in (2, 5):
        given, other = rawt.random.Generator(seed), rawt.random.Generator(seed)
        for _ in range(2):
            with rawt.config(backend="numpy"):
                expected = twin.normal(3), other.integers(3, 0, 99), twin.uniform(2)
            for result, wanted in zip(f(given), expected):
                assert_values(rawt.wrap(result), wanted.to_numpy())
    assert len(recordings) == 1


def test_draws_without_a_generator(backend):
    f = rawt.jit(lambda: (rawt.random.uniform(4), rawt.random.Generator(5).uniform(4)))
    (first, seeded), (second, again) = ([rawt.wrap(x).tolist() for x in f()] for _ in range(2))
    assert first != second
    assert seeded == again == rawt.random.Generator(5).uniform(4, backend="numpy").tolist()
    generator = rawt.random.Generator(0)
    with pytest.raises(rawt.TraceError, match="spawn"):
        rawt.jit(lambda: generator.spawn(1)[0].uniform(1))()


def test_transforms_nest(backend):
    inner = rawt.jit(lambda x: x * 2)
    library = rawt.portable(lambda x: inner(x) + 1)
    by_hand = lambda array: (rawt.wrap(array) * 10).unwrap()  # noqa: E731
    f = rawt.jit(lambda x: by_hand(rawt.fuse(library)(x)))
    assert rawt.fuse(f)(floats(backend, [1, 2])).tolist() == f(floats(backend, [1, 2])).tolist()
    assert f(floats(backend, [1, 2])).tolist() == [30, 50]


def test_settings_within_the_function_hold():
    @rawt.jit
    def f(x, n):
        with rawt.config(check_values=False), np.errstate(divide="ignore"):
            return 2**n, 1 / x

    powers, ratios = f(np.zeros(1), np.array([-1, 3]))
    assert (powers[1], ratios[0]) == (8, np.inf)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        rawt.jit(lambda x: 1 / x)(np.zeros(1))


def test_another_thread_is_not_recorded():
    found = []

    @rawt.jit
    def f(x):
        thread = threading.Thread(target=lambda: found.append((rawt.ones(2) * 3).tolist()))
        thread.start()
        thread.join()
        return x

    f(np.ones(1))
    assert found == [[3, 3]]


def test_a_dropped_function_frees_its_tensors():
    def make(weight):
        return rawt.jit(lambda x: x * weight)

    weight = np.ones(3)
    f, reference = make(weight), weakref.ref(weight)
    f(np.ones(3))
    del f, weight
    gc.collect()
    assert reference() is None


def test_a_program_prints_without_dead_or_repeated_work():
    @rawt.jit
    def f(x, rate):
        x.exp()
        y = (x * rate).gelu() + (x * rate)
        return rawt.fori_loop(0, 10**9, lambda i, c: c + y.sum() * 2, x[0])

    assert str(f.program(np.ones((2, 3), "float32"), 0.5)).splitlines() == [
        "program(v0: float32[2, 3], v1: float32[]):",
        "    v2: float32[2, 3] = multiply(v0, v1)",
        "    v3: float32[2, 3] = rawt.gelu(v2)",
        "    v4: float32[2, 3] = add(v3, v2)",
        "    v5: float32[3] = index(v0, (0, 0:3))",
        "    v6: float32[] = sum(v4, axis=None, dtype=float32, keepdims=False)",
        "    v7: float32[] = multiply(v6, 2.0)",
        "    v8: float32[3] = scan(v5, v7, carries=1, xs=0, start=0, length=1000000000, "
        "reverse=False)",
        "        body(v9: int64[], v10: float32[3], v11: float32[]):",
        "            v12: float32[3] = add(v10, v11)",
        "            return v12",
        "    return v8",
    ]
