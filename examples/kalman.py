"""Track a moving target from noisy positions, with a Kalman filter that runs on every backend.

python examples/kalman.py --backend jax
"""

import argparse

import rawt

STEP, PUSH, NOISE = 0.1, 0.3, 2.0  # seconds; the spread of the acceleration; that of a reading


def model():
    """The state is a position and a velocity in a plane, and only the position is seen."""
    moves = rawt.eye(4) + STEP * rawt.eye(4, k=2)
    kicks = PUSH * rawt.concat([STEP**2 / 2 * rawt.eye(2), STEP * rawt.eye(2)])
    return moves, kicks, rawt.eye(2, 4)


@rawt.jit
def simulate(pushes):
    """The target's positions."""
    moves, kicks, sees = model()

    def step(state, push):
        state = moves @ state + kicks @ push
        return state, sees @ state

    return rawt.scan(step, rawt.asarray([0.0, 0.0, 1.0, 0.5]), pushes)[1]


@rawt.jit
def track(readings):
    """The likeliest position after each reading. A reading with a NaN is missing."""
    moves, kicks, sees = model()

    def corrected(mean, spread, reading):
        doubt = sees @ spread @ sees.T + NOISE**2 * rawt.eye(2)
        gain = rawt.linalg.solve(doubt, sees @ spread).T
        return mean + gain @ (reading - sees @ mean), spread - gain @ doubt @ gain.T

    def step(belief, reading):
        belief = moves @ belief[0], moves @ belief[1] @ moves.T + kicks @ kicks.T
        is_missing = reading.isnan().any()
        belief = rawt.cond(is_missing, lambda: belief, lambda: corrected(*belief, reading))
        return belief, sees @ belief[0]

    return rawt.scan(step, (rawt.zeros(4), 10 * rawt.eye(4)), readings)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="numpy", help="numpy, torch, jax, dask or cupy")
    parser.add_argument("--device", help="such as cuda")
    parser.add_argument("--steps", type=int, default=2000)
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be 1 or more")
    try:
        rawt.set_defaults(backend=args.backend, device=args.device)
    except rawt.BackendError as error:
        parser.error(str(error))
    generator, shape = rawt.random.Generator(0), (args.steps, 2)
    truth = simulate(generator.normal(shape))
    readings = truth + NOISE * generator.normal(shape)
    with_gaps = rawt.where(generator.bernoulli((args.steps, 1), 0.1), rawt.nan, readings)
    for name, guesses in (("the readings", readings), ("the filter", track(with_gaps))):
        distance = rawt.linalg.vector_norm(guesses - truth, axis=1).mean()
        print(f"Mean error of {name}: {float(distance):.2f}")


if __name__ == "__main__":
    main()
