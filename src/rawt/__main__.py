"""`python -m rawt`: the backends, versions and devices found here, each with a self-check."""

from __future__ import annotations

import platform
import sys
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

import array_api_compat

import rawt
from rawt._compiler.expanding import HAS_LLVM
from rawt._compiler.llvm.engine import processor
from rawt._core.libraries import KNOWN, backend_named


def _self_check() -> None:
    """A few ops from each family, against worked values."""
    x = rawt.arange(16, dtype=rawt.float32).reshape((1, 4, 4))
    checks = {
        "conv2d": (x.conv2d(rawt.ones((1, 1, 2, 2)), 2), [[[10, 18], [42, 50]]]),
        "max_pool2d": (x.max_pool2d(2, return_indices=True).indices, [[[5, 7], [13, 15]]]),
        "scatter": (x[0, 1].scatter(rawt.asarray([1, 0, 1, 1]), (2,), reduce="add"), [5, 17]),
        "floor_divide": (rawt.asarray([7, -7]) // rawt.asarray([0, 2]), [0, -4]),
        "solve": ((2 * rawt.eye(2)).solve(rawt.ones(2)), [0.5, 0.5]),
        "random": (rawt.random.integers(4, 0, 1000, seed=0), [961, 294, 159, 266]),
    }
    for name, (result, expected) in checks.items():
        if result.tolist() != expected:
            raise AssertionError(f"{name} gave {result.tolist()}, not {expected}")


def _report_compiler() -> bool:
    if not HAS_LLVM:
        print("compiler: not installed; the extra rawt[jit] has it")
        return True
    with rawt.config(backend="numpy"):
        total = rawt.jit(lambda x: (x * x).sum())(rawt.arange(10**5)).item()
    is_right: bool = total == sum(n * n for n in range(10**5))
    label = f"compiler: llvmlite {version('llvmlite')} for {processor()[0]}"
    print(f"{label}: {'ok' if is_right else 'FAILED'}")
    return is_right


def _report(name: str) -> bool:
    if find_spec(name) is None:
        print(f"{name}: not installed")
        return True
    label = name  # grows with each step, so that a failure says how far it got
    try:
        backend = backend_named("self-check", name)
        library = f"{name} {import_module(name).__version__}"
        label = library
        for device in map(backend.device_name, backend.devices()):
            label = f"{library} on {device}"
            with rawt.config(backend=name, device=device):
                _self_check()
            print(f"{label}: ok")
    except Exception as error:  # whatever goes wrong belongs in the report
        print(f"{label}: FAILED, {type(error).__name__}: {error}")
        return False
    return True


def main() -> int:
    print(f"rawt {rawt.__version__}, array-api-compat {array_api_compat.__version__}")
    print(f"Python {platform.python_version()} on {platform.platform()}")
    failures = [name for name in KNOWN if not _report(name)]
    return 0 if _report_compiler() and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
