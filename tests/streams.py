"""The random streams in Python numbers, as docs/stored-data.md specifies them."""

import hashlib
import itertools
import math
import struct

from scipy import stats


def reference_block(key, number):
    """Threefry in Python ints."""
    schedule, x = [*key, key[0] ^ key[1] ^ 0x1BD11BDA], [number % 2**32, number >> 32]
    for step in range(21):
        if step % 4 == 0:
            s = step // 4
            x = [(x[0] + schedule[s % 3]) % 2**32, (x[1] + schedule[(s + 1) % 3] + s) % 2**32]
        if step == 20:
            return x
        bits, total = (13, 15, 26, 6, 17, 29, 16, 24)[step % 8], sum(x) % 2**32
        x = [total, (x[1] << bits | x[1] >> 32 - bits) % 2**32 ^ total]


def reference_keys(seed, name):
    """The derivation as docs/stored-data.md gives it."""
    identity = hashlib.blake2b(b"rawt seed %x" % seed, digest_size=16).digest()
    words = struct.unpack(
        "<4I", hashlib.blake2b(identity + bytes(8) + name, digest_size=16).digest()
    )
    return words[:2], words[2:]


def stepped_keys(seed, name, step):
    return [reference_block(key, step) for key in reference_keys(seed, name + b" step")]


def open_fraction(key, number):
    first, second = reference_block(key, number)
    return ((first >> 5 << 26) + (second >> 6) + 0.5) / 2**53


def _attempts(position):
    return (position + 2**52 * j for j in itertools.count(1))


def reference_gamma(keys, position, a):
    d = a + (a < 1) - 1 / 3
    for number in _attempts(position):
        turn, test = (((word >> 1) + 0.5) / 2**31 for word in reference_block(keys[1], number))
        z = math.sqrt(-2 * math.log(open_fraction(keys[0], number))) * math.cos(math.tau * turn)
        v = (1 + z / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(test) < z * z / 2 + d * (1 - v + math.log(v)):
            return d * v * ((1 - open_fraction(keys[0], position)) ** (1 / a) if a < 1 else 1)


def reference_dirichlet(keys, row, alpha):
    gammas = [reference_gamma(keys, row * len(alpha) + i, a) for i, a in enumerate(alpha)]
    return [x / sum(gammas) for x in gammas]


def reference_beta(keys, position, a, b):
    return reference_dirichlet(keys, position, [a, b])[0]


def reference_truncated_normal(keys, position, low, high):
    return stats.truncnorm.ppf(open_fraction(keys[0], position), low, high)


def _count(keys, position, law, a, b, centre, height):
    if law.mean() < 10:
        return next(k for k in itertools.count() if law.sf(k) <= open_fraction(keys[0], position))
    for number in _attempts(position):
        u, v = open_fraction(keys[0], number) - 0.5, open_fraction(keys[1], number)
        s = 0.5 - abs(u)
        k = math.floor((2 * a / s + b) * u + centre)
        if v * height / (a / s**2 + b) <= law.pmf(k):
            return k


def reference_poisson(keys, position, lam):
    b = 0.931 + 2.53 * math.sqrt(lam)
    height = 1.01 * (1.1239 + 1.1328 / (b - 3.4))
    return _count(keys, position, stats.poisson(lam), 0.02483 * b - 0.059, b, lam + 0.43, height)


def reference_binomial(keys, position, n, p):
    if p > 0.5:
        return n - reference_binomial(keys, position, n, 1 - p)
    law = stats.binom(n, p)
    b = 1.15 + 2.53 * law.std()
    height = (2.83 + 5.1 / b) * law.std() * law.pmf(math.floor((n + 1) * p))
    return _count(keys, position, law, 0.0248 * b + 0.01 * p - 0.0873, b, n * p + 0.5, height)


def reference_normal(keys, position):
    """In float32's recipe."""
    first, second = reference_block(keys[0], position // 2)
    radius = math.sqrt(-2 * math.log(((first >> 1) + 0.5) / 2**31))
    return radius * (math.sin if position % 2 else math.cos)(math.tau * (second >> 8) / 2**24)
