"""Making rawt compile small programs, for this processor or as if for an older one."""

import platform

import pytest

from rawt._backends.numpy.kernels import random, variates
from rawt._compiler import eager, executable, expanding, regions
from rawt._compiler.llvm import engine
from rawt._program.running import engines

PROCESSORS = {
    "avx2": ("haswell", "+avx,+avx2,+fma,+f16c,+sse2"),
    "sse2": ("x86-64", "+sse2"),
}


def forget():
    expanding._defined_weight.cache_clear()
    eager._executable.cache_clear()
    random._short_code.cache_clear()
    variates._short_code.cache_clear()
    executable._alive.clear()
    engines._alive.clear()
    engines._recent.clear()


def always(monkeypatch):
    launched, run = [], executable._Plan.run

    def counted(plan, *arguments):
        launched.append(plan)
        return run(plan, *arguments)

    monkeypatch.setattr(executable._Plan, "run", counted)
    monkeypatch.setattr(regions, "LEAST_TIMES", dict.fromkeys(regions.LEAST_TIMES, 0))
    forget()
    yield launched
    forget()


def as_if(monkeypatch, name):
    """Use it with the fixture `machine_code`, which forgets the code afterwards."""
    if name != "own":
        if platform.machine() not in ("x86_64", "AMD64") or not engine.has_feature("avx2"):
            pytest.skip("this processor cannot run that one's code")
        monkeypatch.setattr(engine, "processor", lambda: PROCESSORS[name])
