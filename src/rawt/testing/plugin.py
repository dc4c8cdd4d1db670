"""A pytest plugin that runs a test on every backend. Opt in from your top `conftest.py`:

    pytest_plugins = ["rawt.testing.plugin"]

`--rawt-backends=numpy,torch` chooses backends, and one that is chosen but missing fails.
Without the option every backend is tried, and a missing one skips with the reason.
A `-gpu1` label skips either way where there is just one GPU.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import pytest

import rawt

__all__ = ["BACKENDS", "BackendUnderTest", "backend", "native_kernels", "xp"]

_PLACES = {
    "numpy": ("numpy", None),
    "torch": ("torch", None),
    # Off its default device, array-api-strict refuses any array that strays in from the host.
    "strict": ("array_api_strict", "array_api_strict.Device('device1')"),
    "dask": ("dask", None),
    "jax": ("jax", None),
    "jax-x64": ("jax", None),
    "cupy": ("cupy", "cuda"),
    "torch-cuda": ("torch", "cuda"),
    # On the second GPU, while the first is current.
    "cupy-gpu1": ("cupy", "cuda:1"),
    "torch-cuda-gpu1": ("torch", "cuda:1"),
}
BACKENDS = tuple(_PLACES)


@dataclass(frozen=True)
class BackendUnderTest:
    """What the `backend` fixture gives."""

    label: str  # as given to --rawt-backends
    name: str  # as `RawTensor.backend` gives it
    device: Any

    def supports(self, dtype: Any) -> bool:
        """Whether tensors of a dtype can be made here."""
        try:
            rawt.empty(0, dtype=dtype, backend=self.name, device=self.device)
        except rawt.DTypeError:
            return False
        return True

    def array(self, data: Any, dtype: Any = None) -> Any:
        """A bare array of the library with a copy of `data`; on Dask, in uneven chunks."""
        if self.name != "dask":
            place = {"backend": self.name, "device": self.device}
            return rawt.asarray(data, dtype=dtype, copy=True, **place).unwrap()
        host = rawt.asarray(data, dtype=dtype, backend="numpy", copy=True).unwrap()
        cuts = [(n // 3, n - n // 3) if n > 2 else (1,) * n or (0,) for n in host.shape]
        return import_module("dask.array").from_array(host, chunks=tuple(cuts))

    def tensor(self, data: Any, dtype: Any = None) -> rawt.RawTensor:
        """A mutable tensor over `array(data, dtype)`."""
        return rawt.wrap(self.array(data, dtype), mutable=True)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--rawt-backends",
        metavar="NAMES",
        help=f"comma-separated backends to test, which must be present: {','.join(BACKENDS)}",
    )


def _chosen(config: pytest.Config) -> list[str]:
    names = config.getoption("--rawt-backends")
    return [name.strip() for name in names.split(",")] if names else list(BACKENDS)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "rawt_backends(*names, skip=()): limit the backends that a test runs on"
    )
    if unknown := [name for name in _chosen(config) if name not in BACKENDS]:
        raise pytest.UsageError(f"--rawt-backends: unknown {unknown}; choose from {BACKENDS}")


def _is_wanted(label: str, mark: pytest.Mark) -> bool:
    """To skip a GPU's label is to skip the second GPU too."""
    is_skipped = {label, label.removesuffix("-gpu1")} & set(mark.kwargs.get("skip", ()))
    return label in (mark.args or BACKENDS) and not is_skipped


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "backend" in metafunc.fixturenames:
        labels = _chosen(metafunc.config)
        for mark in metafunc.definition.iter_markers("rawt_backends"):
            labels = [label for label in labels if _is_wanted(label, mark)]
        metafunc.parametrize("backend", labels, indirect=True)


@cache
def _why_missing(label: str) -> str | None:
    name, device = _PLACES[label]
    try:
        rawt.zeros(1, backend=name, device=device).exp().tolist()
    except (rawt.BackendError, RuntimeError, ImportError, OSError) as error:
        # CuPy may lack the driver, or the compiler that its first kernel needs.
        return f"backend {label} is not available: {error}"
    return None


@pytest.fixture
def backend(request: pytest.FixtureRequest) -> Iterator[BackendUnderTest]:
    """Each backend in turn, which is also the default for new tensors during the test."""
    label = request.param
    if reason := _why_missing(label):
        has_one_gpu = label.endswith("-gpu1") and not _why_missing(label.removesuffix("-gpu1"))
        if request.config.getoption("--rawt-backends") and not has_one_gpu:
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    name, device = _PLACES[label]
    with ExitStack() as stack:
        if name == "jax":
            jax_config = import_module("jax").config  # `jax.enable_x64` is not in every version
            stack.callback(jax_config.update, "jax_enable_x64", jax_config.jax_enable_x64)
            jax_config.update("jax_enable_x64", label == "jax-x64")
        stack.enter_context(rawt.config(backend=name, device=device))
        yield BackendUnderTest(label, name, rawt.empty(0).device)


@pytest.fixture
def xp(backend: BackendUnderTest) -> ModuleType:
    """`rawt.namespace` of each backend in turn."""
    return rawt.namespace(backend.name)


@pytest.fixture(params=[True, False], ids=["native", "generic"])
def native_kernels(request: pytest.FixtureRequest) -> Iterator[bool]:
    """Runs a test with native kernels on, then off."""
    with rawt.config(native_kernels=request.param):
        yield request.param
