import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases.table import DTYPES, kind_of
from scipy import stats
from streams import reference_block, reference_keys, stepped_keys
from support import as_held, assert_tensor, assert_values, values

import rawt
from rawt.ops.random._threefry import random_words, threefry

# Known-answer vectors of Threefry-2x32-20 from Random123: counter, key, result.
PUBLISHED = [
    ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
    ((0xFFFFFFFF, 0xFFFFFFFF), (0xFFFFFFFF, 0xFFFFFFFF), (0x1CB996FC, 0xBB002BE7)),
    ((0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), (0xC4923A9C, 0x483DF7A0)),
]


@pytest.mark.parametrize(("counter", "key", "expected"), PUBLISHED)
def test_bit_generator_matches_its_published_vectors(counter, key, expected, backend):
    low, high = (backend.tensor([word], "uint32") for word in counter)
    words = threefry(low._spec, key, low._array, high._array)
    assert tuple(low._spec.memory.item(word) for word in words) == expected


@pytest.mark.parametrize(
    "numbers",
    [range(2**32 - 1, 2**32 + 1), range(2**32 - 99, 2**32 + 99), range(2**33 + 5, 2**33 + 205)],
)
def test_counters_carry_into_the_high_word(numbers, backend):
    spec = rawt.zeros(0)._spec
    words = random_words(spec, (2**32 - 1, 2), numbers.start, numbers.stop)
    got = np.transpose([spec.memory.to_host(word) for word in words]).tolist()
    assert got == [reference_block((2**32 - 1, 2), number) for number in numbers]


@pytest.mark.parametrize(
    ("dtype", "digits"), [("float16", 11), ("bfloat16", 8), ("float32", 24), ("float64", 53)]
)
def test_uniforms_follow_the_documented_recipe_exactly(dtype, digits, backend):
    if not backend.supports(dtype):
        pytest.skip(f"{backend.label} has no {dtype}")
    blocks = [reference_block(reference_keys(7, b"uniform")[0], i) for i in range(9)]
    if digits == 53:
        expected = [((a >> 5 << 26) + (b >> 6)) / 2**53 for a, b in blocks]
    else:
        expected = [(word >> 32 - digits) / 2**digits for block in blocks for word in block][:9]
    assert_tensor(
        rawt.random.uniform((3, 3), seed=7, dtype=dtype),
        np.reshape(expected, (3, 3)),
        dtype,
        backend,
    )


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("bool", 0, 2),
        ("int8", -128, 128),
        ("uint16", 7, 8),
        ("float32", -5, 900),
        ("int32", -(2**31), 2**31),
        ("uint32", 1, 2**32),
        ("int64", -1, 2**32),
        ("int64", -(2**63), 2**63),
        ("int64", 2**62, 2**62 + 10),
        ("uint64", 0, 2**64),
        ("uint64", 3, 3 * 2**62),
        ("float64", -(2**53), 2**53),
    ],
)
def test_integers_follow_the_documented_recipe_over_any_range(dtype, low, high, backend):
    if not backend.supports(dtype):
        pytest.skip(f"{backend.label} has no {dtype}")
    keys, expected = reference_keys(3, b"integers")[: 1 if high - low <= 2**32 else 2], []
    for i in range(6):
        words = [word for key in keys for word in reference_block(key, i)]
        fraction = sum(word << 32 * place for place, word in enumerate(words))
        expected.append(low + ((high - low) * fraction >> 32 * len(words)))
    assert rawt.random.integers(6, low, high, seed=3, dtype=dtype).tolist() == expected


@pytest.mark.quick(on="jax-x64")
def test_streams_are_pinned(backend):
    """These values are a promise to everyone who has stored a seed."""
    assert rawt.random.uniform(3, seed=0).tolist() == [
        0.7106817364692688,
        0.2515333890914917,
        0.9972171187400818,
    ]
    assert rawt.random.integers(4, -5, 900, seed=1).tolist() == [211, 348, 698, 739]
    assert rawt.random.permutation(8, seed=2**70).tolist() == [4, 7, 1, 2, 6, 5, 3, 0]
    assert_values(rawt.random.normal(3, seed=3), [-1.2189399, 0.8221915, -1.0343156])
    if backend.supports("float64"):
        assert_values(
            rawt.random.normal(2, seed=3, dtype="float64"), [0.6627896212148768, 0.6241665240693505]
        )
    generator = rawt.random.Generator(4)
    draws = [g.integers(2, 0, 1000).tolist() for g in (generator, generator, *generator.spawn(2))]
    assert draws == [[544, 757], [191, 118], [578, 801], [529, 338]]


@pytest.mark.thorough(on="jax")
@pytest.mark.parametrize("name", ["uniform", "normal", "integers", "exponential", "bernoulli"])
def test_an_element_depends_on_its_position_alone(name, backend):
    import dask

    def draw(shape, **place):
        bounds = {"integers": (-3, 1000), "exponential": (), "bernoulli": ()}.get(name, (1.0, 3.0))
        return values(getattr(rawt.random, name)(shape, *bounds, seed=5, **place))

    with dask.config.set({"array.chunk-size": "300kB"}):
        whole, short = draw((7, 3, 14287)), draw(1001)
    expected = draw(whole.size, backend="numpy")
    np.testing.assert_allclose(whole.ravel(), expected, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(short, expected[:1001], rtol=1e-5, atol=1e-5)
    assert draw((0, 2)).shape == (0, 2)
    assert draw(()) == short[0]


@pytest.mark.parametrize("dtype", [name for name in DTYPES if kind_of(name) == "f"])
def test_uniform_never_reaches_high(dtype, backend):
    if not backend.supports(dtype):
        pytest.skip(f"{backend.label} has no {dtype}")
    info = rawt.finfo(dtype)
    for low, high in [(0, 1), (1, 1 + 2 * info.eps), (info.min, info.max)]:
        drawn = values(rawt.random.uniform(5000, low, high, seed=0, dtype=dtype))
        assert low <= drawn.min() < drawn.max() < high


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_distributions(dtype):
    draw = rawt.random.Generator(0)
    assert (
        stats.kstest(
            draw.uniform(200_000, -2, 3, dtype=dtype).to_numpy(), stats.uniform(-2, 5).cdf
        ).pvalue
        > 1e-3
    )
    normals = draw.normal(200_000, 1, 2, dtype=dtype).to_numpy().astype(float)
    assert stats.kstest(normals, stats.norm(1, 2).cdf).pvalue > 1e-3
    assert stats.normaltest(normals).pvalue > 1e-3
    assert stats.pearsonr(normals[::2], normals[1::2]).pvalue > 1e-3


@pytest.mark.parametrize("high", [7, 3 * 2**30, 3 * 2**62])
def test_integers_are_unbiased_at_both_ends_of_the_word(high):
    drawn = rawt.random.integers(120_000, 0, high, seed=0, dtype="uint64").to_numpy()
    bins = 7 if high == 7 else 12
    for classes in (drawn % bins, drawn // (high // bins)):
        assert stats.chisquare(np.bincount(classes.astype(int), minlength=bins)).pvalue > 1e-3


@pytest.mark.parametrize("related", ["seeds", "spawned", "calls"])
def test_related_streams_are_independent(related):
    parent = rawt.random.Generator(0)
    sources = {
        "seeds": range(300),
        "spawned": [parent, *parent.spawn(150), *parent.spawn(149)],
        "calls": [parent] * 300,
    }
    rows = np.array([rawt.random.uniform(2000, seed=seed).to_numpy() for seed in sources[related]])
    assert stats.kstest(rows[:, 0], "uniform").pvalue > 1e-3
    correlations = np.corrcoef(rows)[np.triu_indices(300, 1)] * np.sqrt(2000)
    assert stats.kstest(correlations, "norm").pvalue > 1e-3
    assert np.abs(correlations).max() < 5.5


def test_permutations_are_equally_likely():
    generator = rawt.random.Generator(0)
    drawn = [generator.permutation(4).tolist() for _ in range(1200)]
    orders, counts = np.unique(drawn, axis=0, return_counts=True)
    assert len(orders) == 24
    assert stats.chisquare(counts).pvalue > 1e-3


def test_generators_advance_and_resume_from_a_pickle():
    generator = rawt.random.Generator(9)
    first = generator.normal(4)
    saved = pickle.dumps(generator)
    with pytest.raises(rawt.ShapeError):
        generator.normal(-1)
    assert first.equals(rawt.random.normal(4, seed=9))
    assert pickle.loads(saved).normal(4).equals(second := generator.normal(4))
    assert not second.equals(first)
    assert not rawt.random.uniform(4).equals(rawt.random.uniform(4))


def test_threads_sharing_a_generator_never_repeat_a_draw():
    generator = rawt.random.Generator(0)
    with ThreadPoolExecutor(8) as pool:
        drawn = set(pool.map(lambda _: generator.integers((), 0, 2**60).item(), range(200)))
    assert len(drawn) == 200


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["uniform", "normal", "exponential"])
def test_a_small_draw_has_the_same_bits_in_machine_code(
    name, dtype, library, machine_code, monkeypatch
):
    def draws():
        draw, counts = getattr(rawt.random, name), (1, 10, 17, 32, 33, 512)
        return [draw(n, seed=n, dtype=dtype, backend=library).tolist() for n in counts]

    with rawt.config(native_kernels=False):
        expected = draws()
    monkeypatch.setattr("rawt._backends.numpy.kernels.random._UNCOMPILED_DRAWS", 0)
    assert draws() == expected
    assert len(machine_code) >= len(expected)


def test_twins_and_defaults(backend):
    t = rawt.zeros((2, 3))
    for name, bounds in [("uniform", (1, 2)), ("normal", (1, 2)), ("integers", (5, 900))]:
        expected = getattr(rawt.random, name)((2, 3), *bounds, seed=1, backend="numpy")
        assert_values(getattr(t, f"{name}_")(*bounds, seed=1), expected.to_numpy())
    assert rawt.random.integers(1, 0, 5).dtype.name == as_held(backend, "int64")


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: rawt.random.uniform(2, 1, 1), ValueError),
        (lambda: rawt.random.uniform(2, 0, 1e9, dtype="float16"), ValueError),
        (lambda: rawt.random.uniform(2, dtype="int32"), rawt.DTypeError),
        (lambda: rawt.random.uniform(2, seed=-1), ValueError),
        (lambda: rawt.random.normal(2, 0, -1), ValueError),
        (lambda: rawt.random.integers(2, 3, 3), ValueError),
        (lambda: rawt.random.integers(2, 0, 257, dtype="uint8"), OverflowError),
        (lambda: rawt.random.integers(2, 0, 5000, dtype="float16"), OverflowError),
        (lambda: rawt.random.permutation(-1), ValueError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error, match=r"^(uniform|normal|integers|permutation):"):
        call()


@pytest.mark.rawt_backends("numpy", "torch")
def test_a_large_draw_in_place_has_the_values_of_the_stream(backend):
    t = rawt.zeros((701, 3, 301)).permute_dims((2, 1, 0))
    key = reference_keys(5, b"uniform")[0]
    t.uniform_(seed=5)
    for position in (0, 2**16 + 1, 400_003, t.size - 1):
        word = reference_block(key, position // 2)[position % 2]
        assert t.item(*np.unravel_index(position, t.shape)) == (word >> 8) / 2**24
    assert t.equals(rawt.random.uniform(t.shape, seed=5))


@pytest.mark.parametrize("step", [0, 5, 2**31 - 1, 2**32 + 3, 2**63 - 1])
def test_steps_follow_the_documented_recipe(step, backend):
    blocks = [reference_block(stepped_keys(7, b"uniform", step)[0], i) for i in range(2)]
    expected = [(word >> 8) / 2**24 for block in blocks for word in block]
    assert rawt.random.uniform(4, seed=7, step=step).tolist() == expected
    if step < 2**31 or backend.supports("int64"):
        assert rawt.random.Generator(7).uniform(4, step=rawt.asarray(step)).tolist() == expected


def test_stepped_streams_are_pinned(backend):
    assert rawt.random.uniform(2, seed=0, step=1).tolist() == [
        0.09801846742630005,
        0.4874264597892761,
    ]
    assert rawt.random.integers(4, -5, 900, seed=1, step=0).tolist() == [23, 795, 496, 657]
    assert rawt.random.permutation(8, seed=2, step=2**40).tolist() == [1, 4, 2, 7, 6, 3, 0, 5]
    assert_values(rawt.random.normal(3, seed=3, step=4), [0.3646588, -0.3444393, 0.7944127])


def test_steps_are_independent():
    draws = [rawt.random.normal(4000, seed=0, step=step).to_numpy() for step in (None, *range(9))]
    assert np.abs(np.corrcoef(draws) - np.eye(10)).max() < 0.06
    firsts = [rawt.random.uniform((), seed=0, step=step).item() for step in range(500)]
    assert stats.kstest(firsts, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("name", "dtype", "first", "second"),
    [
        ("uniform", "float32", [-3.0, 0, 5], [[6.0], [100]]),
        ("normal", "float32", [-3.0, 0, 5], [[0.0], [2]]),
        ("integers", "int32", [-(2**31), 0, 5], [[6], [2**31 - 1]]),
        ("integers", "uint8", [0, 7, 254], [[255], [256]]),
        ("integers", "int64", [-(2**63), 0, 2**62], [[2**62 + 9], [2**63 - 1]]),
    ],
)
def test_each_cell_is_drawn_as_with_its_own_parameters(name, dtype, first, second, backend):
    if not backend.supports(dtype):
        pytest.skip(f"{backend.label} has no {dtype}")

    def draw(*parameters, **place):
        return getattr(rawt.random, name)((2, 3), *parameters, seed=1, dtype=dtype, **place)

    expected = [
        [draw(first[j], second[i][0], backend="numpy")[i, j].item() for j in range(3)]
        for i in range(2)
    ]
    tensors = rawt.asarray(first), rawt.asarray(second)
    with rawt.config(backend="numpy"):  # the parameters say where the result goes
        assert_tensor(draw(*tensors), np.array(expected, dtype), dtype, backend)
    assert_values(draw(tensors[0], second[1][0])[1], np.array(expected[1], dtype))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"step": -1}, ValueError, "step"),
        ({"step": 2**63}, ValueError, "step"),
        ({"step": np.array(0.5)}, rawt.DTypeError, "step"),
        ({"step": np.array([1])}, rawt.ShapeError, "step"),
        ({"low": np.zeros(3)}, rawt.ShapeError, "low"),
        ({"low": np.array([0.0, 1.0])}, ValueError, "low < high"),
        ({"high": np.array([1, np.inf])}, ValueError, "finite"),
        ({"high": np.array([1j, 2])}, rawt.DTypeError, "high"),
    ],
)
def test_a_bad_step_or_parameter_leaves_the_generator_where_it_was(options, error, words):
    generator = rawt.random.Generator(0)
    with pytest.raises(error, match=f"uniform.*{words}"):
        generator.uniform(2, **options)
    assert generator.uniform(1).item() == 0.7106817364692688
