"""Rows of the case table as functions to differentiate, and finite differences to compare with."""

import numpy as np
from cases.table import Data, leaves, map_leaves
from support import dtypes_for

import rawt


def adjoint(x):
    return rawt.conj(x).mT


def power(x):
    """Unlike `abs(x) ** 2`, it has a second derivative at 0."""
    return (x * rawt.conj(x)).real


def _of_qr(q, r):
    rank = min(q.shape[-2], r.shape[-1])
    rest = q[..., rank:]
    return [power(q[..., :rank]), power(r), rest @ adjoint(rest)]


def _of_svd(u, s, vh):
    rank = s.shape[-1]
    rests = u[..., rank:], adjoint(vh)[..., rank:]
    return [
        s,
        u[..., :rank] @ vh[..., :rank, :],
        *(x @ adjoint(x) for x in rests),
        power(u[..., 0]),
    ]


# What does not depend on the order, the sign or the phase that a library happens to choose.
UNIQUE = {
    "linalg.qr": _of_qr,
    "linalg.svd": _of_svd,
    "linalg.eigh": lambda values, vectors: [values, power(vectors)],
    "linalg.eigvals": lambda values: [rawt.sin(values / 4).sum(axis=-1)],
    "linalg.eig": lambda values, vectors: [
        (power(vectors) * rawt.sin(values / 4)[..., None, :]).sum(axis=-1)
    ],
}


def data_of(case):
    return leaves((case.args, case.options), Data)


def point_of(case, dtype, seed=0):
    """The row's inputs that are not fixed."""
    hosts = leaves(case.arguments(dtype, seed), np.ndarray)
    template = leaves((case.args, case.options), Data | np.ndarray)
    return [host for leaf, host in zip(template, hosts) if isinstance(leaf, Data)]


def beside(t, array):
    return rawt.asarray(array, backend=t.backend, device=t.device)


def as_vector(case):
    """The row as a function of those inputs, which gives all its floats as one real vector."""

    def function(*inputs):
        remaining = iter(inputs)
        fixed = map_leaves(lambda x: beside(inputs[0], x), (case.args, case.options), np.ndarray)
        results = case.call(*map_leaves(lambda _: next(remaining), fixed, Data))
        results = UNIQUE.get(case.op, lambda *x: x)(*results)
        reals = [x.real + 2 * x.imag if x.dtype.kind == "c" else x for x in results]
        return rawt.concat([x.reshape(-1) for x in reals if x.dtype.kind == "f"])

    return rawt.portable(function)


def float_dtypes(case, backend):
    """The widest real dtype, and the widest complex one if the row takes it."""
    names = dtypes_for(backend, True, case.kinds)
    pairs = ("float64", "float32"), ("complex128", "complex64")
    return [found[0] for pair in pairs if (found := [name for name in pair if name in names])]


def widened(hosts):
    return [host.astype(np.result_type(host, np.float64)) for host in hosts]


def random_like(hosts, seed):
    rng, made = np.random.default_rng(seed), []
    for host in map(np.asarray, hosts):
        parts = rng.uniform(-1, 1, (2, *host.shape))
        made.append(np.asarray(parts[0] + 1j * parts[1] if host.dtype.kind == "c" else parts[0]))
        made[-1] = made[-1].astype(host.dtype)
    return made


def moved(function, point, direction, distance):
    pairs = zip(widened(point), widened(direction))
    return np.asarray(function(*[np.asarray(x + distance * step) for x, step in pairs]))


def slope(function, point, direction, step=1e-6):
    """On NumPy, in double precision."""
    ahead, behind = (moved(function, point, direction, way * step) for way in (1, -1))
    return (ahead - behind) / (2 * step)


def curvature(function, point, direction, step=1e-4):
    ahead, here, behind = (moved(function, point, direction, way * step) for way in (1, 0, -1))
    return (ahead - 2 * here + behind) / step**2


def host(array):
    return rawt.asarray(array).to_numpy()


def inner(gradients, direction):
    """The slope that gradients predict. A complex one is conjugated."""
    return sum(np.vdot(host(g), step).real for g, step in zip(gradients, direction, strict=True))


def assert_near(actual, expected, tolerance):
    scale = np.abs(expected).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)
