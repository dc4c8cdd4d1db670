"""Every op on a million cells, in three layouts, against the library's own way to do it."""

import pickle
import re
import statistics
import timeit
import warnings
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

import rawt
from tests.cases.table import Data, kind_of, leaves, map_leaves

from .harness import Row, require_same, summary
from .large_cases import large_cases
from .peers import candidates

ALLOWANCE = 1e-4  # seconds, beside three times the peer's

ONLY_IN_TORCH = "pool|conv|elu|silu|(layer|rms|group|batch)_norm|attention|entropy|interpolate|grid"

# Their results are not unique, so only the shapes can be compared.
NOT_UNIQUE = (
    "histogram empty empty_like linalg.qr linalg.svd linalg.eig linalg.eigh linalg.eigvals top_k"
)


def sliced(x):
    return np.repeat(x, 2, -1)[..., ::2]


LAYOUTS = {"contiguous": np.array, "transposed": np.asfortranarray, "sliced": sliced}


def placed(library, layout, host):
    host = LAYOUTS[layout](host) if host.ndim else host
    return host if library == "numpy" else torch.from_numpy(host)


def shapes(results):
    return [tuple(np.shape(x)) for x in results]


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def find_peer(case, library, arguments, expected):
    """The first of the library's functions that takes the arguments and gives the result."""
    args, options = arguments
    if "dtype" in options:
        options = options | {
            "dtype": getattr(np if library == "numpy" else torch, options["dtype"])
        }
    for function in candidates(case.op, library):
        try:
            result = as_tuple(function(*args, **options))
            if case.op in NOT_UNIQUE.split():
                assert shapes(result) == shapes(expected)
            else:
                require_same(tuple(expected), result, 2e-3, check_dtype=False)
        except (AssertionError, TypeError, ValueError, RuntimeError, IndexError):
            continue
        return partial(function, *args, **options)
    return None


def described(case, dtype):
    def short(value):
        return f"[{' x '.join(map(str, value.shape))}]" if hasattr(value, "shape") else repr(value)

    args = [short(next(iter(leaves(arg, Data)), arg)) for arg in case.args]
    options = [f"{name}={short(value)}" for name, value in case.options.items()]
    return f"`{case.op}({', '.join(args + options)})`, {dtype}"


def races(library, case, dtype):
    """For each layout: a name, the peer's library, rawt's call and the peer's, if there is one."""
    hosts = case.arguments(dtype)
    for layout in ["contiguous"] if "creates" in case.traits else LAYOUTS:
        arrays = map_leaves(partial(placed, library, layout), hosts, np.ndarray)
        ours = partial(case.call, *map_leaves(rawt.wrap, arrays, np.ndarray | torch.Tensor))
        rival, peer = library, find_peer(case, library, arrays, expected := ours())
        if peer is None and re.search(ONLY_IN_TORCH, case.op):
            arrays = map_leaves(partial(placed, "torch", layout), hosts, np.ndarray)
            rival, peer = "torch", find_peer(case, "torch", arrays, expected)
        yield f"{described(case, dtype)}, {layout}", rival, ours, peer


# Keys, writes and other dtypes, which have no rows in the table. rawt's spelling comes first, then
# NumPy's and PyTorch's where they differ. `a` is (4000, 1000), `i` 32 indices and `j` a million.
STATEMENTS = """
a[i, i]
a[i]
a[:, :500][i]
a[:, i]
a[j, j]
a[k]
a[i] = 0
a[i, i] = b[0, :32]
a[j, j] = v[: len(j)]
a[k] = 0
a[...] = b
a += b
a.fill_(0.5) ; a.fill(0.5) ; a.fill_(0.5)
a.sigmoid_() ; np.reciprocal(np.exp(-a) + 1, out=a) ; a.sigmoid_()
a.clip_(0.2, 0.8) ; a.clip(0.2, 0.8, out=a) ; a.clip_(0.2, 0.8)
a.add_(b, alpha=2) ; np.add(a, 2 * b, out=a) ; a.add_(b, alpha=2)
u[i] = 7 ; u[i] = 7 ; u.view(torch.int16)[i] = 7
a.scatter_into_(at, 1.0) ; np.put_along_axis(a, at, 1.0, 1) ; a.scatter_(1, at, 1.0)
xp.searchsorted(ordered, ordered[7:8])
a.reshape((80, -1)).top_k(50)[0] ; -np.sort(np.partition(-a.reshape(80, -1), 50)[:, :50]) ; a.reshape(80, -1).topk(50)[0]
k[:1000] @ k[:1000] ; k[:1000] @ k[:1000] ; k[:1000].float() @ k[:1000].float() > 0
h[:1] @ h.T
z.scatter(j, (1000,), reduce="add") ; (np.add.at(r := np.zeros(1000, z.dtype), j, z), r)[1] ; z.new_zeros(1000).scatter_add(0, j, z)
s.conv1d(s[..., :4001]) ; np.correlate(s[0, 0], s[0, 0, :4001])[None, None] ; F.conv1d(s, s[..., :4001])
pickle.dumps(a, 5)
a.uniform_(seed=0) ; rng.random(a.shape, "f4") ; a.uniform_()
rawt.random.uniform(2**20, seed=0) ; rng.random(2**20, "f4") ; torch.rand(2**20)
rawt.random.normal(2**20, seed=0) ; rng.standard_normal(2**20, "f4") ; torch.randn(2**20)
rawt.random.integers(2**20, 0, 999, seed=0) ; rng.integers(0, 999, 2**20) ; torch.randint(999, (2**20,))
rawt.random.exponential(2**20, seed=0) ; rng.standard_exponential(2**20, "f4") ; torch.empty(2**20).exponential_()
rawt.random.bernoulli(2**20, seed=0) ; rng.random(2**20, "f4") < 0.5 ; torch.rand(2**20) < 0.5
rawt.random.categorical(b[:1000], seed=0) ; (b[:1000] + rng.gumbel(size=(1000, 1000))).argmax(1) ; b[:1000].softmax(1).multinomial(1)
rawt.random.choice(1000, 2**20, p=b[0], seed=0) ; rng.choice(1000, 2**20, p=b[0] / b[0].sum()) ; b[0].multinomial(2**20, True)
rawt.random.permutation(2**20, seed=0) ; rng.permutation(2**20) ; torch.randperm(2**20)
"""  # noqa: E501


def variables(library, layout, wrap):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 4000, 1000), "f4")
    hosts = {"a": a, "b": b, "k": b < 0.5, "u": (a * 99).astype("u2"), "h": a.astype("f2")}
    hosts |= {"i": rng.permutation(1000)[:32], "j": rng.integers(1000, size=2**20)}
    hosts |= {"at": np.arange(4000)[:, None] % 999, "ordered": np.sort(a, None), "v": b.ravel()}
    hosts |= {"z": a.ravel()[: 2**20] * 1j, "s": a.ravel()[None, None, : 2**16]}
    arrays = {name: wrap(placed(library, layout, host)) for name, host in hosts.items()}
    return arrays | {"np": np, "torch": torch, "F": F, "rawt": rawt, "pickle": pickle, "rng": rng}


def statement_races(library):
    for layout in LAYOUTS:
        ours = variables(library, layout, rawt.asarray) | {"xp": rawt}
        theirs = variables(library, layout, lambda x: x) | {"xp": __import__(library)}
        for line in STATEMENTS.strip().splitlines():
            spellings = line.split(" ; ")
            peer = spellings[: 2 if library == "numpy" else 3][-1]
            is_write = any(mark in spellings[0] for mark in ("] = ", " += ", "_("))
            calls = [
                partial(eval, compile(code, "<call>", "exec" if is_write else "eval"), names)
                for code, names in ((spellings[0], ours), (peer, theirs))
            ]
            if "seed" in line or "pickle" in line:
                if layout != "contiguous" and line.startswith("rawt"):
                    continue
            elif is_write:
                theirs["a"][...] = ours["a"].unwrap()
                calls[0](), calls[1]()
                if "j, j" not in line:  # PyTorch lets any writer win
                    require_same((ours["a"], ours["u"]), (theirs["a"], theirs["u"]), 1e-6)
            else:
                require_same(calls[0](), calls[1](), 2e-3)
            yield f"`{spellings[0]}`, {layout}", library, *calls


def timed(name, rival, ours, peer, turns):
    """Each side runs a few times in a row, so that it meets only its own idle threads."""
    times = [[], []]
    for _ in range(turns):
        for function, own in zip((ours, peer), times):
            runs = []
            while len(runs) < 3 and sum(runs) < 0.03:
                runs.append(timeit.timeit(function, number=1))
            own.append(min(runs))
    return Row(name, rival, [a / b for a, b in zip(*times)], statistics.median(times[0]))


def is_above(row):
    return row.seconds > 3 * row.seconds / row.ratio + ALLOWANCE


def all_races(library, cases, dtypes=("float32", "int32")):
    for case in cases:
        dtype = next((name for name in dtypes if kind_of(name) in case.kinds), None)
        if dtype is not None:
            yield from races(library, case, dtype)


def sweep(backend, rounds):
    if backend not in ("numpy", "torch"):
        return
    rows = []
    with warnings.catch_warnings(action="ignore"):
        for source in (all_races(backend, large_cases()), statement_races(backend)):
            for name, rival, ours, peer in source:
                if peer is None:
                    raise LookupError(f"{name} has no peer; add one to benchmarks/peers.py")
                rows.append(timed(name, rival, ours, peer, rounds // 2 + 2))
    yield from summary(f"{len(rows)} large calls", rows, worst=0)
    above = sorted(filter(is_above, rows), key=lambda row: -row.ratio)
    yield from (
        Row(f"Above 3: {row.name}", row.peer_name, row.ratios, row.seconds) for row in above
    )
