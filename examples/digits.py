"""Train one convolutional network on scikit-learn's digits, on each backend that is installed."""

import argparse
import math
import time
from importlib import import_module

from sklearn.datasets import load_digits

import rawt

BATCH, HELD_OUT = 64, 389


def initial_parameters(random):
    def weights(shape, fan_in):
        return random.normal(shape, std=math.sqrt(2 / fan_in))

    return [
        *(weights((16, 1, 3, 3), 9), rawt.zeros((16, 1, 1))),
        *(weights((32, 16, 3, 3), 144), rawt.zeros((32, 1, 1))),
        *(weights((128, 10), 128), rawt.zeros(10)),
    ]


def network(parameters, x):
    *convolutions, weight, bias = parameters
    for kernel, shift in zip(convolutions[::2], convolutions[1::2]):
        x = (x.conv2d(kernel, padding=1) + shift).relu().max_pool2d(2)
    return x.reshape((len(x), -1)) @ weight + bias


def loss(parameters, images, labels):
    return network(parameters, images).cross_entropy(labels).mean()


@rawt.jit
def epoch(state, images, labels, rate):
    """Gradient descent with momentum, over the batches along the first axis."""

    def step(state, batch):
        parameters, velocities = state
        value, gradients = rawt.value_and_grad(loss)(parameters, *batch)
        velocities = [0.9 * old + gradient for old, gradient in zip(velocities, gradients)]
        return ([x - rate * v for x, v in zip(parameters, velocities)], velocities), value

    state, losses = rawt.scan(step, state, (images, labels))
    return state, losses.mean()


def train(backend, seed, epochs):
    """The mean loss of each epoch, and the accuracy on digits that were held out."""
    digits, random = load_digits(), rawt.random.Generator(seed)
    images = rawt.asarray(digits.images[:, None] / 16, dtype=rawt.float32, backend=backend)
    labels = rawt.asarray(digits.target, backend=backend)
    held_out, training = random.permutation(len(labels)).split([HELD_OUT, len(labels) - HELD_OUT])
    parameters, curve = initial_parameters(random), []
    state = parameters, [rawt.zeros_like(x) for x in parameters]
    for number in range(epochs):
        batches = training[random.permutation(len(training))].reshape((-1, BATCH))
        state, mean = epoch(state, images[batches], labels[batches], 0.03 * (1 - number / epochs))
        if backend == "dask":  # or each epoch would work out all of the earlier ones again
            state, mean = import_module("dask").persist(state, mean)
        curve.append(mean.item())
        print(f"{backend:<6} epoch {number + 1:>2}/{epochs}  loss {curve[-1]:.4f}", flush=True)
    guesses = network(state[0], images[held_out]).argmax(axis=1)
    return curve, (guesses == labels[held_out]).mean().item()


def is_usable(backend):
    try:
        rawt.zeros(1, backend=backend)
    except (rawt.BackendError, RuntimeError):  # not installed, or CuPy without a GPU
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=12)
    args = parser.parse_args()
    if args.epochs < 1 or args.seed < 0:
        parser.error("--epochs must be 1 or more, and --seed 0 or more")
    rows = []
    for backend in filter(is_usable, ("numpy", "torch", "jax", "dask", "cupy")):
        start = time.perf_counter()
        with rawt.config(backend=backend):
            rows.append(
                (backend, *train(backend, args.seed, args.epochs), time.perf_counter() - start)
            )
    print("\nbackend    loss  held-out accuracy    time  largest gap from NumPy's loss curve")
    for backend, curve, accuracy, seconds in rows:
        gap = max(abs(ours - numpys) for ours, numpys in zip(curve, rows[0][1]))
        print(f"{backend:<7} {curve[-1]:7.4f} {accuracy:18.1%} {seconds:6.1f}s  {gap:.1e}")


if __name__ == "__main__":
    main()
