"""The examples' language models against transformers, and their ops against PyTorch's."""

import operator
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F

import rawt
from examples import chat, search

from .harness import Race, random, run, to_torch

TEXT = (Path(__file__).parents[1] / "docs" / "rules.md").read_text(encoding="utf-8")


def _peer(kind, name):
    import transformers  # slow to import

    transformers.logging.disable_progress_bar()
    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    return model.to(to_torch(rawt.empty(0)).device)


@torch.inference_mode()
def _pooled(model, tokens, is_token):
    total = (model(tokens, is_token).last_hidden_state * is_token[..., None]).sum(1)
    return F.normalize(total)


def _minilm():
    model, peer = search.Bert(), _peer("AutoModel", search.MODEL)
    text = rawt.asarray([n for line in TEXT.splitlines() for n in model.tokenizer.encode(line).ids])
    for batch, length in ((8, 128), (32, 18)):
        tokens = text[: batch * length].reshape((batch, length))
        is_token = rawt.arange(length) < length - rawt.arange(batch)[:, None] % 8
        ours = partial(rawt.jit(model.encode), tokens, is_token)
        theirs = partial(_pooled, peer, to_torch(tokens), to_torch(is_token))
        yield Race(f"MiniLM under `jit`, {batch} x {length} tokens", "transformers", ours, theirs)


def _smollm():
    model, peer = chat.Llama(), _peer("AutoModelForCausalLM", chat.MODEL)
    prompt = model.tokenizer.encode(chat.TEMPLATE.format("Tell me a long story.")).ids
    short, long = (
        to_torch(rawt.asarray([ids])) for ids in (prompt, model.tokenizer.encode(TEXT).ids[:512])
    )
    options = {"attention_mask": torch.ones_like(short), "do_sample": False, "max_new_tokens": 32}
    inferring = torch.inference_mode()
    yield Race(
        "SmolLM2, 32 greedy tokens",
        "transformers",
        lambda: list(model.generate(prompt, most=32)),
        inferring(lambda: peer.generate(short, **options)[0, len(prompt) :].tolist()),
        0,
    )
    if rawt.empty(0).backend != "jax":
        narrow = chat.Llama(weights="bfloat16")
        sides = (lambda one=one: list(one.generate(prompt, most=32)) for one in (narrow, model))
        yield Race("SmolLM2, 32 tokens with bfloat16 weights", "float32 weights", *sides, 0)
    yield Race(
        "SmolLM2, a prompt of 512 tokens",
        "transformers",
        lambda: model.logits(long[0].tolist(), 0, model.empty_caches(512)),
        inferring(lambda: peer(long, logits_to_keep=1).logits[0, -1]),
    )


def _matrix_product():
    """On a CPU where this is not near 1, it moves the other rows more than rawt can."""
    x, weight = _signed(1024, 384), _signed(1536, 384)
    ours = partial(operator.matmul, x.unwrap(), weight.unwrap().T)
    yield Race(
        "The bare library's product of MiniLM's sizes",
        "torch",
        ours,
        partial(F.linear, to_torch(x), to_torch(weight)),
    )


def models(backend, rounds):
    for races in (_matrix_product, _minilm, _smollm):
        for race in races():
            yield run(race, rounds)


def _signed(*shape, seed=0):
    return rawt.random.normal(shape, seed=seed)


def _against_torch(name, ours, peer, *tensors):
    return Race(
        name, "torch", partial(ours, *tensors), partial(peer, *map(to_torch, tensors)), 1e-3
    )


def _layers():
    hidden, x, scale = _signed(1024, 1536), _signed(8, 128, 768), _signed(768)
    maps, channel = _signed(8, 128, 56, 56), random(128)
    yield _against_torch("`gelu`, 1.5M", rawt.gelu, F.gelu, hidden)
    yield _against_torch("`silu`, 1.5M", rawt.silu, F.silu, hidden)
    yield _against_torch(
        "`layer_norm`, (8, 128, 768)",
        rawt.layer_norm,
        lambda x, *rest: F.layer_norm(x, (768,), *rest),
        *(x, scale, scale),
    )
    yield _against_torch(
        "`rms_norm`, (8, 128, 768)", rawt.rms_norm, lambda x, w: F.rms_norm(x, (768,), w), x, scale
    )
    yield _against_torch(
        "`group_norm`, (8, 128, 56, 56)",
        lambda x, *rest: x.group_norm(32, *rest),
        lambda x, *rest: F.group_norm(x, 32, *rest),
        *(maps, channel, channel),
    )
    yield _against_torch(
        "`batch_norm`, the same", rawt.batch_norm, F.batch_norm, maps, *[channel] * 4
    )
    yield _against_torch(
        "`cross_entropy`, (256, 32000)",
        rawt.cross_entropy,
        partial(F.cross_entropy, reduction="none"),
        *(_signed(256, 32000), rawt.arange(256)),
    )
    for shape, causal in (((8, 12, 197, 64), False), ((1, 8, 4096, 64), True)):
        yield _against_torch(
            f"`attention`, {shape}{', causal' * causal}",
            partial(rawt.attention, causal=causal),
            partial(F.scaled_dot_product_attention, is_causal=causal),
            *(_signed(*shape, seed=seed) for seed in range(3)),
        )


# input, size, mode, PyTorch's name for it, antialias
RESIZES = [
    ((8, 3, 224, 224), (448, 448), "linear", "bilinear", False),
    ((8, 3, 224, 224), (448, 448), "cubic", "bicubic", False),
    ((8, 3, 224, 224), (448, 448), "nearest", "nearest-exact", False),
    ((4, 256, 32, 32), (64, 64), "linear", "bilinear", False),
    ((8, 3, 512, 512), (256, 256), "linear", "bilinear", False),
    ((1, 3, 1080, 1920), (224, 224), "linear", "bilinear", False),
    ((1, 3, 1080, 1920), (720, 1280), "linear", "bilinear", False),
    ((1, 3, 1080, 1920), (224, 224), "cubic", "bicubic", True),
    ((1, 4, 48, 48, 48), (96, 96, 96), "linear", "trilinear", False),
    ((8, 80, 3000), (4500,), "linear", "linear", False),
    ((1, 2, 2**19), (2**20,), "linear", "linear", False),
]
# input, the grid's sizes, options
WARPS = [
    ((8, 3, 224, 224), (224, 224), {}),
    ((8, 3, 224, 224), (224, 224), {"mode": "nearest"}),
    ((1, 1, 1024, 1024), (1024, 1024), {"padding": "reflect"}),
    ((4, 64, 64, 64), (64, 64), {"padding": "edge"}),
    ((1, 2, 64, 64, 64), (64, 64, 64), {}),
]


def identity_grid(sizes):
    axes = rawt.meshgrid(*(rawt.linspace(-1, 1, size) for size in sizes), indexing="ij")
    return rawt.stack(axes[::-1], axis=-1)


def _warp(batch, sizes):
    """Each cell's own coordinates, moved by a few cells, as in optical flow."""
    return identity_grid(sizes) + _signed(batch, *sizes, len(sizes)) * 0.02


def _resampling():
    for shape, size, mode, name, antialias in RESIZES:
        yield _against_torch(
            f"`interpolate`, {mode}{', antialiased' * antialias}, {shape} to {size}",
            partial(rawt.interpolate, size=size, mode=mode, antialias=antialias),
            partial(F.interpolate, size=size, mode=name, antialias=antialias),
            random(*shape),
        )
    for shape, sizes, options in WARPS:
        padding = {"edge": "border", "reflect": "reflection"}.get(options.get("padding"), "zeros")
        mode = options.get("mode", "bilinear")
        yield _against_torch(
            ", ".join(["`grid_sample`", *options.values(), str(shape)]),
            partial(rawt.grid_sample, **options),
            partial(F.grid_sample, mode=mode, padding_mode=padding, align_corners=False),
            *(random(*shape), _warp(shape[0], sizes)),
        )


# subscripts, shapes, and the products that they come to
CONTRACTIONS = [
    ("ij,kj->ik", [(512, 512)] * 2, lambda a, b: a @ b.T),
    ("bhqd,bhkd->bhqk", [(8, 12, 128, 64)] * 2, lambda a, b: a @ b.mT),
    ("oc,bcn->bon", [(256, 256), (8, 256, 784)], lambda a, b: a @ b),
    ("ij,jk,kl->il", [(1024, 1024), (1024, 1024), (1024, 32)], lambda a, b, c: a @ (b @ c)),
]


def _products():
    for subscripts, shapes, products in CONTRACTIONS:
        tensors = [random(*shape) for shape in shapes]
        ours = partial(rawt.einsum, subscripts, *tensors)
        peer = partial(products, *(t.unwrap() for t in tensors))
        yield Race(f"`einsum`, {subscripts}", "its products", ours, peer, same_library=True)


def network_ops(backend, rounds):
    for races in (_layers(), _resampling(), _products()):
        for race in races:
            yield run(race, rounds)
