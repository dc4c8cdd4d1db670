"""Telling the user, once, why a function keeps being recorded."""

from __future__ import annotations

from collections import Counter
from typing import Any

from rawt._errors import warn
from rawt._program.tracing.numbers import FLOATS
from rawt._transforms.jit.signatures import INPUTS, Static
from rawt._transforms.portable import argument

_WARNED_AT = 10  # recordings for one cause
_REMEDIES = {
    "shape": "the shape of {} keeps changing; pad it to a few shapes",
    "value": "the value of {} keeps changing; pass it as a tensor",
    "float": "Python needs the value of {}, which keeps changing; compute with rawt's ops",
    "container": "the container that holds {} keeps changing; keep its structure",
    "variable": "the variable {} keeps being rebound; pass it as an argument",
}


def _trait(leaf: Any) -> tuple[str, Any]:
    """New dtypes and places are left out, as there are only so many."""
    if (t := argument("jit", leaf)) is not None:
        return "shape", t.shape
    if isinstance(leaf, INPUTS):
        return "float", leaf if isinstance(leaf, FLOATS) else None
    value = leaf.value if type(leaf) is Static else leaf
    return "value", repr(value) if isinstance(value, slice) else hash((value, repr(value)))


class Causes:
    def __init__(self, name: str) -> None:
        self._name = name
        self._last: dict[str, tuple[str, Any]] | None = None
        self._counts: Counter[tuple[str, str]] = Counter()
        self._was_said = False

    def note(self, leaves: dict[str, Any], rebound: str | None, is_known_signature: bool) -> None:
        """A recording, with the leaves of its arguments by their paths."""
        now, last = {name: _trait(leaf) for name, leaf in leaves.items()}, self._last
        self._last = now
        if last is None or self._was_said:
            return
        causes = [
            (trait[0], name)
            for name, trait in now.items()
            if last.get(name, trait) != trait and (trait[0] == "float") == is_known_signature
        ]
        causes += [("container", name.split("[")[0]) for name in sorted(now.keys() ^ last.keys())]
        self._counts.update([("variable", rebound)] if rebound else set(causes))
        for (kind, name), count in self._counts.most_common(1):
            if count >= _WARNED_AT:
                self._was_said, remedy = True, _REMEDIES[kind].format(name)
                warn(
                    f"jit: {self._name} is recorded again and again, as {remedy}, or use rawt.fuse"
                )
