"""`scan`, `fori_loop`, `while_loop`, `cond` and `associative_scan`, with and without `jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support import assert_tensor, assert_values

import rawt
from rawt._compiler import regions


@pytest.fixture(params=[rawt.portable, rawt.jit], ids=["plain", "jit"])
def transform(request):
    return request.param


def floats(backend, values):
    return backend.tensor(values, "float32")


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_is_jaxs(backend, transform, reverse):
    def step(carry, x):
        h = carry["h"] * 0.5 + x[0] * x[1]
        return {"n": carry["n"] + 1, "h": h}, (h.sum(), None, [carry["n"]])

    rng = np.random.default_rng(0)
    init, xs = rng.normal(size=3).astype("f4"), rng.normal(size=(2, 5, 3)).astype("f4")
    expected = jax.lax.scan(step, {"h": init, "n": 0}, tuple(xs), reverse=reverse)
    run = transform(lambda h, *xs: rawt.scan(step, {"h": h, "n": 0}, xs, reverse=reverse))
    start = backend.tensor(init)
    carry, (totals, nothing, [counts]) = run(start, *map(backend.tensor, xs))
    assert_values(carry["h"], expected[0]["h"])
    assert_values(totals, expected[1][0])
    assert_tensor(counts, expected[1][2][0], "int64", backend)
    assert (carry["n"].item(), nothing, start.tolist()) == (5, None, init.tolist())


def test_no_steps(backend, transform):
    x = floats(backend, [1, 2])
    carry, ys = transform(lambda x: rawt.scan(lambda c, _: (c + 1, c), x, length=0))(x)
    assert (carry.tolist(), ys.shape) == ([1, 2], (0, 2))
    carry[0] = 5
    assert transform(lambda x: rawt.fori_loop(3, 1, lambda i, c: c + 1, x))(x).tolist() == [1, 2]


def test_bare_arrays_give_bare_arrays(backend):
    x = backend.array([1, 2], "float32")
    for result in (
        rawt.scan(lambda c, x: (c + x, None), 0.0, x)[0],
        rawt.fori_loop(0, 2, lambda i, c: c * 2, x),
        rawt.while_loop(lambda c: c[0] < 4, lambda c: c * 2, x),
        rawt.cond(True, rawt.exp, rawt.log, x),
        rawt.associative_scan(rawt.add, x),
    ):
        assert type(result) is type(x)


def test_a_body_is_recorded_once_whatever_the_length():
    calls = []

    def body(i, c):
        calls.append(i)
        return c + i

    assert rawt.fori_loop(0, 10_000, body, rawt.asarray(0)).item() == 49_995_000
    assert len(calls) == 1


def test_a_number_adopts_the_bodys_dtype_and_shape(backend, transform):
    def body(i, carry):
        total, best, count = carry
        total += xs[i]
        return total, rawt.maximum(best, total.max()), count + 0.5

    xs = backend.tensor([[1, 2], [3, 4]], "int16")
    total, best, count = transform(lambda _: rawt.fori_loop(0, 2, body, (0, 0, 0)))(xs)
    assert_tensor(total, [4, 6], "int16", backend)
    assert_tensor(best, 6, "int16", backend)
    assert_tensor(count, 1, "float32", backend)
    with pytest.raises(rawt.DTypeError, match=r"fori_loop's carry\[0\]: 0.5 cannot be stored"):
        rawt.fori_loop(0, 2, lambda i, c: [xs[i]], [0.5])


@pytest.mark.rawt_backends("numpy", "torch", "jax-x64")
def test_the_index_computes_as_an_int_does(backend):
    x = backend.tensor([1.0], "float64")
    result = rawt.fori_loop(1, 4, lambda i, c: c + x * (i * 0.1) + x * (i / 3), 0.0)
    assert result.item() == pytest.approx(2.6, rel=1e-15)
    narrow = rawt.fori_loop(0, 3, lambda i, c: c + i, backend.tensor(1, "int8"))
    assert_tensor(narrow, 4, "int8", backend)


def test_bounds_may_be_tensors(backend, transform):
    def body(i, x):
        x[i] = i
        return x

    run = transform(lambda lower, upper, x: rawt.fori_loop(lower, upper, body, x))
    lower, x = backend.tensor(1, "int32"), floats(backend, [9] * 4)
    assert run(lower, 3, x).tolist() == [9, 1, 2, 9]
    assert run(0, lower, x).tolist() == [0, 9, 9, 9]


@pytest.mark.parametrize(("most", "expected"), [(None, 128), (3, 8), (0, 1), (50, 128)])
def test_while_loop(backend, transform, most, expected):
    run = transform(
        lambda x: rawt.while_loop(lambda c: c < 100, lambda c: c * 2, x, max_steps=most)
    )
    assert_tensor(run(floats(backend, 1)), expected, "float32", backend)


def test_a_body_may_write_to_a_tensor_from_outside(backend, transform):
    def run(log):
        head = log[:2]

        def body(i, total):
            log[i] = i + 1
            return total + head.sum()

        return rawt.fori_loop(0, 3, body, 0.0)

    log = floats(backend, [0, 0, 0])
    if transform is rawt.jit:
        assert (transform(run)(log).item(), log.tolist()) == (7, [1, 2, 3])
    else:  # the two are separate inputs
        with pytest.raises(rawt.TraceError, match="shares memory with another"):
            run(log)
        assert log.tolist() == [0, 0, 0]


def test_a_row_of_xs_cannot_be_written():
    with pytest.raises(rawt.ImmutableError):
        rawt.scan(lambda c, x: (c, x.add_(1)), None, rawt.ones(3))


@pytest.mark.parametrize(
    "write",
    [
        lambda x, i: x.__setitem__(i, i),
        lambda x, i: x[i].add_(x[i - 1]),
        lambda x, i: x[1:][i].fill_(x[i, 0]),
        lambda x, i: x.__setitem__((rawt.stack([i, i + 1]), 0), 1),
        lambda x, i: x.scatter_into_(rawt.reshape(i, (1, 1)), 1, axis=0, reduce="add"),
        lambda x, i: rawt.cond(i % 2 == 0, lambda: x.__setitem__(i, 1), lambda: None),
        lambda x, i: rawt.fori_loop(0, 2, lambda j, _: x.__setitem__((i, j), 1), None),
    ],
)
def test_writing_a_few_elements_copies_no_carry(write, monkeypatch):
    memory, copies = rawt.ones(1)._spec.memory, []
    copy = memory.copy_as_laid_out
    monkeypatch.setattr(memory, "copy_as_laid_out", lambda x: copies.append(x.size) or copy(x))
    monkeypatch.setattr(regions, "HAS_LLVM", False)  # machine code makes its own copy

    def body(i, x):
        write(x, i)
        return x

    assert rawt.fori_loop(0, 50, body, rawt.ones((50_000, 2))).sum().item() >= 100_000
    assert [size for size in copies if size > 10] == [100_000]


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda c: {"h": rawt.concat([c["h"]] * 2)}, rawt.ShapeError, r"carry\['h'\] is of shape"),
        (lambda c: {"h": c["h"].astype("int32")}, rawt.DTypeError, r"carry\['h'\] is float32 at"),
        (lambda c: {"h": c["h"].to_backend("torch")}, rawt.BackendError, r"carry\['h'\] is on"),
        (lambda c: {"g": c["h"]}, rawt.TraceError, r"carry is a dict with 'h' at the start"),
        (lambda c: {"h": (c["h"],)}, rawt.TraceError, r"carry\['h'\] is a tensor at the start"),
        (lambda c: {"h": "text"}, rawt.TraceError, r"carry\['h'\] is a str"),
        (lambda c: None, rawt.TraceError, "the body gives None"),
    ],
)
def test_a_carry_that_changes_names_the_leaf(body, error, message):
    init = {"h": rawt.ones(2)}
    with pytest.raises(error, match=f"scan: .*{message}"):
        rawt.scan(lambda c, _: (body(c), None), init, length=2)
    with pytest.raises(error, match=f"while_loop: .*{message}"):
        rawt.while_loop(lambda c: False, body, init)


X = np.ones(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rawt.scan(lambda c, x: (c, x), 0), "scan: the number of steps is unknown"),
        (
            lambda: rawt.scan(lambda c, x: (c, x), 0, (X, X[:2])),
            r"xs\[0\] gives 3, xs\[1\] gives 2",
        ),
        (lambda: rawt.scan(lambda c, x: (c, x), 0, X, length=2), "length gives 2, xs gives 3"),
        (lambda: rawt.scan(lambda c, x: (c, x), 0, length=-1), "scan: length"),
        (lambda: rawt.scan(lambda c, x: (c, x), 0, X[0, ...]), "scan: xs has no axis"),
        (lambda: rawt.scan(lambda c, x: c, 0, X), r"must return a pair \(carry, y\)"),
        (lambda: rawt.scan(X, 0, X), "scan: f must be a function"),
        (lambda: rawt.fori_loop(0, 2.5, lambda i, c: c, 0), "fori_loop: upper"),
        (lambda: rawt.fori_loop(0, X, lambda i, c: c, 0), "fori_loop: .*upper"),
        (lambda: rawt.while_loop(lambda c: c > 0, abs, X), "cond_fun has shape .*any or all"),
        (lambda: rawt.while_loop(bool, abs, X[0, ...]), "while_loop: Python asks for the value"),
        (lambda: rawt.while_loop(abs, abs, 1, max_steps=-1), "while_loop: max_steps"),
        (lambda: rawt.cond(X > 0, abs, abs, X), "cond: pred has shape .*rawt.where"),
        (lambda: rawt.cond(True, abs, rawt.sum, X), r"the result is of shape \(3,\) from true_fun"),
        (lambda: rawt.cond(True, abs, rawt.isnan, X), "float64 from true_fun and bool from"),
        (lambda: rawt.cond(True, lambda: (1, 2), lambda: 1), "a tuple of 2 from true_fun"),
        (lambda: rawt.associative_scan(rawt.add, X, axis=1), "associative_scan: .*axis"),
        (lambda: rawt.associative_scan(rawt.less, X), "f takes xs as float64 and gives bool"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call()


def test_only_the_chosen_branch_is_checked_and_writes(backend, transform):
    def run(x, i):
        def inside():
            x[0] = -1
            return x[i]

        return rawt.cond(i < 3, inside, lambda: 0)

    x, run = floats(backend, [1, 2, 3]), transform(run)
    assert (run(x, backend.tensor(7, "int32")).item(), x.tolist()) == (0, [1, 2, 3])
    assert (run(x, backend.tensor(2, "int32")).item(), x.tolist()) == (3, [-1, 2, 3])
    with pytest.raises(IndexError, match="out of range"):
        run(x, backend.tensor(-7, "int32")).item()


def test_a_check_that_fails_at_some_step_raises(backend, transform):
    x = floats(backend, [1, 2, 3])
    with pytest.raises(IndexError, match="index: an index is out of range"):
        transform(lambda x: rawt.fori_loop(0, 4, lambda i, c: c + x[i], x[0]))(x).item()
    with pytest.raises(IndexError, match="index: an index is out of range"):
        transform(lambda x: rawt.while_loop(lambda i: x[i] > 0, lambda i: i + 1, 0))(x).item()


def test_draws_in_a_loop_need_step(backend, transform):
    generator = rawt.random.Generator(4)

    def run(x, seed, stepped=True):
        def step(i, _):
            return i + 1, rawt.random.normal(2, seed=seed, step=i if stepped else None, like=x)

        return rawt.scan(step, 0, length=3)[1]

    x = floats(backend, 0)
    expected = [rawt.random.normal(2, seed=7, step=i, backend="numpy").tolist() for i in range(3)]
    assert_values(transform(run)(x, 7), expected)
    for seed in (7, None, generator):
        with pytest.raises(rawt.TraceError, match=r"normal: a draw within scan.*step="):
            transform(run)(x, seed, False)
    first = rawt.random.Generator(4).normal(2, step=1, backend="numpy")
    assert_values(transform(run)(x, generator)[1], first.to_numpy())


@pytest.mark.parametrize("length", [0, 1, 2, 7, 12])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.thorough(on=("dask", "jax"), reverse=False)
def test_associative_scan_is_jaxs(backend, length, reverse):
    def compose(first, second):
        return first[0] * second[0], second[0] * first[1] + second[1]

    xs = tuple(np.random.default_rng(0).uniform(-1, 1, (2, 3, length)).astype("f4"))
    expected, state = np.empty((2, 3, length)), (1, 0)
    for i in range(length)[:: -1 if reverse else 1]:
        expected[:, :, i] = state = compose(state, (xs[0][:, i], xs[1][:, i]))
    results = rawt.associative_scan(compose, tuple(map(backend.tensor, xs)), reverse, axis=-1)
    for result, wanted in zip(results, expected):
        assert_values(result, wanted)


def decay(x):
    def step(c, row):
        c = rawt.cond(row > 0, lambda: c * row, lambda: c + row)
        return c, c

    total = rawt.scan(step, x[0], x)[1].sum()
    return rawt.while_loop(lambda c: c > 1, lambda c: c * 0.5, total, max_steps=8)


def decay_in_jax(x):
    c, total = x[0], 0
    for row in x:
        c = c * row if row > 0 else c + row
        total += c
    while total > 1:
        total *= 0.5
    return total


@pytest.mark.rawt_backends("jax")
def test_loops_nest_in_jaxs_transforms(backend, transform):
    xs, f = jnp.array([[2.0, -1, 3], [1, 4, 0.5]]), transform(decay)
    expected = [jax.value_and_grad(decay_in_jax)(x) for x in xs]
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(f)))(xs)
    assert_values(values, [pair[0] for pair in expected])
    assert_values(gradients, [pair[1] for pair in expected])
    assert_values(jax.grad(f)(xs[0]), expected[0][1])
    assert_values(jax.jvp(f, [xs[0]], [jnp.ones(3)])[1], expected[0][1].sum())
    lengths = [len(str(jax.make_jaxpr(f)(jnp.ones(n)))) for n in (100, 900)]
    assert lengths[0] == lengths[1]


@pytest.mark.rawt_backends("jax")
def test_a_check_in_a_loop_raises_under_jax_jit(backend):
    f = jax.jit(rawt.jit(lambda x, n: rawt.fori_loop(0, n, lambda i, c: c + x[i], x[0])))
    assert f(jnp.arange(3.0), 3) == 3
    with pytest.raises(Exception, match="index is out of range"):
        f(jnp.arange(3.0), 4).block_until_ready()


@pytest.mark.rawt_backends("jax", "torch")
@pytest.mark.parametrize("most", [None, 9])
def test_under_vmap_only_what_a_member_runs_is_checked(backend, transform, most):
    def total(start, limit):
        table = rawt.asarray([5.0, 6.0, 7.0])

        def step(state):
            return state[0] + 1, state[1] + table[state[0]]

        def summed():
            return rawt.while_loop(lambda s: s[0] < limit, step, (start, 0.0), max_steps=most)[1]

        return rawt.cond(start >= 0, summed, lambda: -1.0)

    run = (jax.vmap if backend.name == "jax" else torch.vmap)(transform(total), (0, None))
    starts = backend.tensor([0, 2, -9], "int32").unwrap()
    assert run(starts, 3).tolist() == [18, 7, -1]
    with pytest.raises((IndexError, RuntimeError), match="out of range"):
        run(starts, 4).tolist()


@pytest.mark.rawt_backends("jax")
def test_the_gradient_of_a_batch_of_while_loops(backend, transform):
    double = transform(lambda x: rawt.while_loop(lambda x: x < 9, lambda x: x * 2, x, max_steps=3))
    slopes = jax.jit(jax.grad(lambda xs: jax.vmap(double)(xs).sum()))(jnp.array([0.5, 3, 10]))
    assert slopes.tolist() == [8, 4, 1]


@pytest.mark.rawt_backends("jax")
def test_a_dynamic_size_is_refused(backend):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), "float32")
    with pytest.raises(rawt.TraceError, match="a loop needs fixed sizes"):
        jax.export.export(jax.jit(lambda x: rawt.fori_loop(0, 2, lambda _, x: -x, x)))(shape)
