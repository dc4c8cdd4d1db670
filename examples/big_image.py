"""Blur and pool an image that is larger than the workers' memory, on a Dask cluster.

python examples/big_image.py                             # 4 GiB, two local workers of 1 GiB
python examples/big_image.py --address tcp://host:8786   # your cluster, with rawt installed
"""

import argparse
import time
from contextlib import ExitStack, contextmanager

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster, progress

import rawt

BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16
BLUR, POOL = np.outer(BINOMIAL, BINOMIAL), 8


@rawt.portable
def blur_and_pool(image):
    """The same function serves a NumPy, PyTorch or CuPy image that fits in memory."""
    kernel = rawt.asarray(BLUR, like=image)[None, None]
    return image[None].conv2d(kernel, padding="same").max_pool2d(POOL)[0]


def by_hand(image):
    """The same result from Dask and SciPy alone."""
    from scipy.ndimage import correlate

    blurred = image.map_overlap(correlate, depth=2, boundary=0, weights=BLUR, meta=image._meta)
    return da.coarsen(np.max, blurred, {0: POOL, 1: POOL})


def noise_image(side, chunk):
    """Stands in for `da.from_zarr` or the like: each chunk is made when a worker needs it."""
    return da.random.default_rng(0).random((side, side), np.float32, chunks=chunk)


@contextmanager
def connect(address=None):
    with ExitStack() as stack:
        if address is None:
            cluster = LocalCluster(
                n_workers=2,
                threads_per_worker=1,
                memory_limit="1GiB",
                host="127.0.0.1",
                dashboard_address=None,
            )
            address = stack.enter_context(cluster)
        yield stack.enter_context(Client(address))


def timed(client, function, image):
    start = time.perf_counter()
    future = client.compute(function(image))
    progress(future)
    result, seconds = future.result(), time.perf_counter() - start
    print(f"\n{function.__name__}: {result.shape}, mean {result.mean():.5f}, {seconds:.1f} s")
    return result, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--address", help="a running scheduler; default: start a local cluster")
    parser.add_argument("--side", type=int, default=32768, help=f"pixels, a multiple of {POOL}")
    parser.add_argument(
        "--compare", action="store_true", help="also time a hand-written map_overlap"
    )
    args = parser.parse_args()
    if args.side < POOL or args.side % POOL:
        parser.error(f"--side must be a positive multiple of {POOL}")
    image = noise_image(args.side, 2048)
    print(f"{image.shape} float32, {image.nbytes / 2**30:.2f} GiB in {image.npartitions} chunks")
    with connect(args.address) as client:
        result, seconds = timed(client, blur_and_pool, image)
        if args.compare:
            expected, peer_seconds = timed(client, by_hand, image)
            rawt.testing.assert_close(result, expected)
            print(f"The results agree. rawt took {seconds / peer_seconds:.2f} times as long.")


if __name__ == "__main__":
    main()
