"""Train one convolutional network on scikit-learn's digits, on each backend that is installed."""

import argparse
import math
import time

import autodiff as ad
from sklearn.datasets import load_digits

import rawt

BATCH, HELD_OUT = 64, 389


def initial_parameters(random):
    def weights(shape, fan_in):
        return random.normal(shape, std=math.sqrt(2 / fan_in))

    tensors = [
        *(weights((16, 1, 3, 3), 9), rawt.zeros((16, 1, 1))),
        *(weights((32, 16, 3, 3), 144), rawt.zeros((32, 1, 1))),
        *(weights((128, 10), 128), rawt.zeros(10)),
    ]
    return [ad.Node(t) for t in tensors]


def network(images, parameters):
    x, (*convolutions, weight, bias) = ad.Node(images), parameters
    for kernel, shift in zip(convolutions[::2], convolutions[1::2]):
        x = ad.max_pool2d(ad.relu(ad.add(ad.conv2d(x, kernel, padding=1), shift)), 2)
    return ad.add(ad.matmul(ad.flatten(x), weight), bias)


def train(backend, seed, epochs):
    """The mean loss of each epoch, and the accuracy on digits that were held out."""
    digits, random = load_digits(), rawt.random.Generator(seed)
    images = rawt.asarray(digits.images[:, None] / 16, dtype=rawt.float32, backend=backend)
    labels = rawt.asarray(digits.target, backend=backend)
    held_out, training = random.permutation(len(labels)).split([HELD_OUT, len(labels) - HELD_OUT])
    parameters = initial_parameters(random)
    velocities = [rawt.zeros_like(parameter.value) for parameter in parameters]
    curve = []
    for epoch in range(epochs):
        rate, losses = 0.03 * (1 - epoch / epochs), []
        for batch in training[random.permutation(len(training))].reshape((-1, BATCH)):
            loss = ad.cross_entropy(network(images[batch], parameters), labels[batch])
            for node, velocity, gradient in zip(
                parameters, velocities, ad.gradients(loss, parameters)
            ):
                node.value.add_(velocity.multiply_(0.9).add_(gradient), alpha=-rate)
            losses.append(loss.value)
        curve.append(rawt.stack(losses).mean().item())
        print(f"{backend:<6} epoch {epoch + 1:>2}/{epochs}  loss {curve[-1]:.4f}", flush=True)
    guesses = network(images[held_out], parameters).value.argmax(axis=1)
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
    for backend in filter(is_usable, ("numpy", "torch", "cupy")):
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
