"""`einsum` against NumPy's, on chosen and on random subscripts."""

import numpy as np
import pytest
from peaks import working_memory
from support import assert_tensor, on_backend

import rawt


def check(backend, subscripts, shapes, dtype="int32", **options):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-2, 3, shape).astype(dtype) for shape in shapes]
    result = rawt.einsum(subscripts, *on_backend(backend, arrays), **options)
    assert_tensor(result, np.einsum(subscripts, *arrays), dtype, backend)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("bA, aB", [(2, 3), (4, 5)]),
        ("iiji->ji", [(3, 3, 2, 3)]),
        ("i...j,...jk->k...i", [(2, 5, 1, 3), (4, 3, 6)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        (",i,->", [(), (3,), ()]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("oc,bcn->bon", [(3, 4), (2, 4, 40)]),
        ("ab,bc,cd,de,ef,fg,gh,hi,ij,ja", [(2, 2)] * 10),
    ],
)
def test_forms(subscripts, shapes, backend):
    check(backend, subscripts, shapes)


@pytest.mark.rawt_backends("numpy", "torch", "strict")
def test_random_subscripts(backend, thorough):
    rng = np.random.default_rng(0)
    for _ in range(3000 if thorough else 150):
        sizes = dict(zip("abcdE", rng.choice([1, 2, 3, 33], 5, p=[0.2, 0.35, 0.35, 0.1]).tolist()))
        terms = ["".join(rng.choice([*sizes], rng.integers(4))) for _ in range(rng.integers(1, 5))]
        letters = rng.permutation(sorted(set("".join(terms))))
        output = "->" + "".join(letters[: rng.integers(4)]) if rng.random() < 0.7 else ""
        shapes = [[sizes[letter] for letter in term] for term in terms]
        dtype = str(rng.choice(["bool", "int8", "uint16", "float32", "complex64"]))
        print(terms, output, shapes, dtype)
        check(backend, ",".join(terms) + output, shapes, dtype, optimize=bool(rng.integers(2)))


@pytest.mark.rawt_backends("numpy")
@pytest.mark.parametrize("pairs", [1, 5])
def test_the_order_avoids_large_steps(pairs, backend):
    """From left to right, the first product would take 64 MiB."""
    letters, x = "abcdefghijklm"[: 2 * pairs + 2], rawt.ones((4096, 2))
    terms = ",".join(letters[at : at + 2] for at in range(2 * pairs + 1))
    assert working_memory(backend, lambda x: rawt.einsum(terms, *[x, x.T] * pairs, x), x) < 1


@pytest.mark.parametrize(
    ("subscripts", "error", "words"),
    [
        ("ij,ij", rawt.ShapeError, "'i' must have one size, not 2 and 3"),
        ("ii,jk", rawt.ShapeError, "'i' must have one size"),
        ("ijk,kl", rawt.ShapeError, "one letter for each axis"),
        ("i,jk", rawt.ShapeError, "one letter for each axis"),
        ("...,...", rawt.ShapeError, "under '...'"),
        ("ij", ValueError, "one term for each operand"),
        ("i1,1k", ValueError, "only letters"),
        ("i..,jk", ValueError, "only letters"),
        ("ij,jk->i->k", ValueError, "only letters"),
        ("ij,jk->iz", ValueError, "must be in an input"),
        ("ij,jk->ii", ValueError, "once"),
        ("...j,jk->k", ValueError, "needs a '...'"),
    ],
)
def test_bad_subscripts_name_the_shapes(subscripts, error, words):
    with pytest.raises(error, match=rf"^einsum: .*\(2, 3\), \(3, 4\); .*{words}"):
        rawt.einsum(subscripts, np.ones((2, 3)), np.ones((3, 4)))


@pytest.mark.rawt_backends("numpy", "torch", "jax")
def test_a_step_of_einsum_that_cannot_fit_is_refused_and_a_better_order_runs(backend):
    v = backend.tensor(np.ones(10**5, "f4"))
    with pytest.raises(rawt.ShapeError, match="GiB"):
        rawt.einsum("i,j,k,i,j,k->", *[v] * 6, optimize=False)
    assert rawt.einsum("i,j,k,i,j,k->", *[v] * 6).item() == pytest.approx(1e15)
