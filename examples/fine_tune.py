"""Fine-tune all-MiniLM-L6-v2 on NumPy, so that each query finds its own passage.

    python examples/fine_tune.py             # rawt's op names, and what their docstrings say
    python examples/fine_tune.py pairs.csv   # your file, with the columns "query" and "passage"

A fifth of the pairs is held out. The model is that of search.py, as it stands.
"""

import argparse
import csv
import inspect
from copy import copy
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from search import Bert
from tqdm import tqdm

import rawt

BATCH, SHARPNESS, LEAST_PAIRS = 16, 20.0, 10


def documented_ops():
    ops = {getattr(rawt, name): name for name in rawt.__all__ if name.islower() and name[0] != "_"}
    return [
        (name.replace("_", " "), op.__doc__.splitlines()[0])
        for op, name in ops.items()
        if inspect.isfunction(op)
    ]


def read_pairs(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, restval="", skipinitialspace=True, strict=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if not {"query", "passage"} <= set(rows.fieldnames):
            raise ValueError(
                f'its first line must name the columns "query" and "passage", with a comma '
                f"between them, but names {rows.fieldnames}"
            )
        pairs = []
        for row in rows:
            pair = row["query"].strip(), row["passage"].strip()
            if None in row:
                raise ValueError(
                    f"line {rows.line_num} has too many commas; put its text in quotes"
                )
            if any(pair) and not all(pair):
                raise ValueError(f"line {rows.line_num} lacks a query or a passage")
            pairs += [pair] if all(pair) else []
    if len(pairs) < LEAST_PAIRS:
        raise ValueError(f"it has {len(pairs)} pairs, and training needs {LEAST_PAIRS} or more")
    return pairs


def tokenised(model, texts):
    encodings = model.tokenizer.encode_batch(texts)
    is_token = rawt.asarray([encoding.attention_mask for encoding in encodings]) == 1
    return rawt.asarray([encoding.ids for encoding in encodings]), is_token


def contrastive_loss(weights, model, queries, passages):
    """Each query should be nearer to its own passage than to the others of the batch."""
    model = copy(model)
    model.weights = weights
    cosines = model.encode(*queries) @ model.encode(*passages).T
    return (SHARPNESS * cosines).cross_entropy(rawt.arange(len(cosines))).mean()


def adam_steps(model, rate):
    """The function that takes one step, which changes the model's weights in place."""
    means, squares = (
        {name: rawt.zeros_like(x) for name, x in model.weights.items()} for _ in range(2)
    )

    @rawt.jit
    def step(number, queries, passages):
        loss, gradients = rawt.value_and_grad(contrastive_loss)(
            model.weights, model, queries, passages
        )
        size = rate * (1 - 0.999**number) ** 0.5 / (1 - 0.9**number)
        for name, gradient in gradients.items():
            mean = means[name].multiply_(0.9).add_(gradient, alpha=0.1)
            square = squares[name].multiply_(0.999).add_(gradient * gradient, alpha=0.001)
            model.weights[name].subtract_(size * mean / (square.sqrt() + 1e-8))
        return loss

    return step


def fine_tune(model, pairs, epochs, rate, random):
    """The mean loss of each epoch."""
    model.tokenizer.enable_padding(pad_to_multiple_of=16)  # `jit` records each new shape
    step, size, curve = adam_steps(model, rate), min(BATCH, len(pairs)), []
    count = len(pairs) // size
    with tqdm(total=epochs * count, unit="step") as progress:
        for epoch in range(epochs):
            order, losses = random.permutation(len(pairs))[: count * size], []
            for batch in order.reshape((count, size)).tolist():
                sides = [tokenised(model, side) for side in zip(*(pairs[k] for k in batch))]
                losses.append(step(float(epoch * count + len(losses) + 1), *sides).item())
                progress.set_postfix(epoch=epoch + 1, loss=f"{losses[-1]:.3f}", refresh=False)
                progress.update()
            curve.append(sum(losses) / count)
    return curve


def share_found(model, pairs):
    """Of the queries, those whose own passage is the nearest of all."""
    queries, passages = (
        rawt.concat([model.embed(side[k : k + BATCH]) for k in range(0, len(side), BATCH)])
        for side in zip(*pairs)
    )
    nearest = (queries @ passages.T).argmax(axis=1).tolist()
    return sum(pairs[k][1] == passage for k, (_, passage) in zip(nearest, pairs)) / len(pairs)


def loaded(path):
    """The model with weights that this program saved."""
    model = Bert()
    model.weights = {name: rawt.asarray(array) for name, array in load_file(path).items()}
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--out", type=Path, default=Path("fine_tuned.safetensors"))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rate", type=float, default=3e-5, help="Adam's step size")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.epochs < 1 or args.seed < 0 or not 0 < args.rate < 1:
        parser.error("--epochs must be 1 or more, --seed 0 or more, and --rate between 0 and 1")
    if args.out.is_dir() or not args.out.parent.is_dir():
        parser.error(f"--out must name a file in a folder that exists, not {args.out}")
    try:
        pairs = read_pairs(args.file) if args.file else documented_ops()
    except UnicodeDecodeError:
        parser.error(f"{args.file} is not UTF-8 text; save it as CSV in UTF-8")
    except (OSError, ValueError, csv.Error) as error:
        parser.error(f"cannot use {args.file}: {error}")
    rawt.set_defaults(backend="numpy")
    model, random = Bert(), rawt.random.Generator(args.seed)
    pairs = [pairs[k] for k in random.permutation(len(pairs)).tolist()]
    held_out, training = pairs[: len(pairs) // 5], pairs[len(pairs) // 5 :]

    def report(when, model):
        seen, unseen = (share_found(model, part) for part in (training, held_out))
        print(f"{when}: {seen:.0%} of training queries find their passage, {unseen:.0%} of others")

    report("Before", model)
    curve = fine_tune(model, training, args.epochs, args.rate, random)
    print("Loss by epoch:", ", ".join(f"{loss:.3f}" for loss in curve))
    try:
        save_file({name: x.to_numpy() for name, x in model.weights.items()}, args.out)
    except SafetensorError as error:
        parser.error(f"cannot save to {args.out}: {error}")
    report(f"Loaded from {args.out}", loaded(args.out))


if __name__ == "__main__":
    main()
