"""The random streams in Python ints, as docs/stored-data.md specifies them."""

import hashlib
import struct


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
