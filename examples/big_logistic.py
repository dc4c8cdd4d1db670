"""Fit a logistic regression to more data than the workers' memory, on a Dask cluster.

python examples/big_logistic.py                             # 4 GiB, two local workers of 1 GiB
python examples/big_logistic.py --address tcp://host:8786   # your cluster, with rawt installed
"""

import argparse

import dask
import dask.array as da
import numpy as np
from big_image import connect
from scipy.optimize import minimize

import rawt

FEATURES, CHUNK_ROWS = 64, 2**16
TRUTH = np.linspace(-1, 1, FEATURES, dtype=np.float32)


@rawt.jit
@rawt.value_and_grad
def loss_and_gradient(weights, x, y):
    """The same function serves NumPy, PyTorch, JAX or CuPy arrays that fit in memory."""
    scores = x @ weights
    return (scores.softplus() - y * scores).mean()


def simulated(rows, chunk_rows=CHUNK_ROWS):
    """Stands in for `da.from_zarr` or the like: each chunk is made when a worker needs it."""
    random = da.random.default_rng(0)
    x = random.random((rows, FEATURES), np.float32, chunks=(chunk_rows, FEATURES)) - 0.5
    chances = 1 / (1 + da.exp(-(x @ TRUTH)))
    return x, (random.random(rows, np.float32, chunks=chunk_rows) < chances).astype(np.float32)


def fit(x, y):
    def one_pass(weights):
        lazy = loss_and_gradient(da.from_array(weights.astype(np.float32)), x, y)
        loss, gradient = dask.compute(*lazy)
        print(f"loss {loss:.6f}, gradient {np.abs(gradient).max():.1e}", flush=True)
        return float(loss), gradient.astype(float)

    return minimize(one_pass, np.zeros(FEATURES), jac=True, method="L-BFGS-B", tol=1e-5).x


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--address", help="a running scheduler; default: start a local cluster")
    parser.add_argument("--rows", type=int, default=2**24)
    args = parser.parse_args()
    if args.rows < 1:
        parser.error("--rows must be 1 or more")
    x, y = simulated(args.rows)
    print(f"{x.shape} float32, {x.nbytes / 2**30:.2f} GiB in {x.npartitions} chunks")
    with connect(args.address):
        weights = fit(x, y)
    print(f"The weights are within {np.abs(weights - TRUTH).max():.3f} of the true ones.")


if __name__ == "__main__":
    main()
