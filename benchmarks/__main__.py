"""Run rawt and its peers in turn, check that they agree, and print ratios with their spread."""

import argparse
import os
import platform
from importlib.metadata import version

import rawt

from . import (
    accuracy,
    compilers,
    gradients,
    harness,
    kernels,
    large_calls,
    library_calls,
    memory,
    models,
    networks,
    numpy_code,
    programs,
    science,
    scientific,
    small_calls,
    wrapper,
)

GROUPS = {
    "small": small_calls.sweep,
    "draws": small_calls.small_draws,
    "wrappers": wrapper.other_wrappers,
    "sweep": large_calls.sweep,
    "large": wrapper.large,
    "extra-passes": wrapper.extra_passes,
    "sums": accuracy.sums,
    "repairs": accuracy.repairs,
    "additions": wrapper.additions,
    "models": models.models,
    "network-ops": models.network_ops,
    "science": science.science,
    "scientific": scientific.scientific,
    "resnet": networks.resnet,
    "windows": networks.windows,
    "programs": programs.programs,
    "plain-kernels": numpy_code.plain_kernels,
    "numpy-calls": numpy_code.small_functions,
    "growth": programs.growth,
    "gradients": gradients.gradients,
    "jit-calls": programs.calls,
    "library-calls": library_calls.library_calls,
    "compiled": compilers.compiled,
    "kernels": kernels.kernels,
    "scaling": memory.scaling,
}


def draw_chart(rows, path):
    import matplotlib.pyplot as plt

    rows = [row for row in rows if row.seconds]
    names = list(dict.fromkeys(row.name for row in rows))
    figure, axes = plt.subplots(figsize=(8, 0.3 * len(names) + 1.2), layout="constrained")
    for peer, marker in (("numpy", "o"), ("jax.jit", "x")):
        own = [row for row in rows if row.peer_name == peer]
        axes.scatter(
            [row.ratio for row in own],
            [names.index(row.name) for row in own],
            marker=marker,
            label=f"over {peer}",
        )
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xscale="log", xlabel="Time under rawt.jit (further left is faster)")
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--backend",
        nargs="+",
        default=["numpy", "torch"],
        choices=["numpy", "torch", "cupy", "jax", "dask"],
    )
    parser.add_argument("--device", help="such as cuda")
    parser.add_argument(
        "--only", nargs="+", default=[*GROUPS, "memory"], choices=[*GROUPS, "memory"]
    )
    parser.add_argument("--rounds", type=int, default=7, help="turns for each side, at least 2")
    parser.add_argument("--chart", metavar="FILE", help="draw the first backend's whole programs")
    args = parser.parse_args()
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "llvmlite", "torch", "jax")
    )
    print(f"Python {platform.python_version()}, {versions}; {os.cpu_count()} cores")
    if held := [name for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE") if name in os.environ]:
        print(f"Warning: unset {' and '.join(held)}, or NumPy's products may use an older kernel")
    charted = []
    for backend in args.backend:
        print(f"\n### rawt on {backend}\n\n{harness.HEADER}")
        with rawt.config(backend=backend, device=args.device):
            for group in [name for name in GROUPS if name in args.only]:
                for row in GROUPS[group](backend, max(args.rounds, 2)):
                    print(row, flush=True)
                    is_main = group == "programs" and row.peer_name in ("numpy", "jax.jit")
                    charted += [row] if is_main and backend == args.backend[0] else []
            if backend == "numpy" and "memory" in args.only:
                print("", *memory.table(), sep="\n")
    if args.chart:
        draw_chart(charted, args.chart)


if __name__ == "__main__":
    main()
