"""Stream a reply from SmolLM2-135M-Instruct, a language model written on rawt.

    python examples/chat.py "Why is the sky blue?" --backend torch

The weights are downloaded from Hugging Face on first use (270 MB), and run in float32.
"""

import argparse
import json
import sys
import time
from itertools import islice
from pathlib import Path

import ml_dtypes  # noqa: F401 (lets NumPy read the bfloat16 weights)
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import rawt

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)


def rotated(x, cos, sin):
    """Rotary positions: each cell of a head's first half turns with its twin in the second."""
    half = x.shape[-1] // 2
    return x * cos + rawt.concat([-x[..., half:], x[..., :half]], axis=-1) * sin


class Llama:
    """A decoder of the Llama family, on the default backend."""

    def __init__(self, name=MODEL):
        self.config = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())
        self.tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        self.weights = {
            key.removeprefix("model.").removesuffix(".weight"): rawt.asarray(
                array, like=rawt.empty(0, dtype=rawt.float32)
            )
            for key, array in load_file(hf_hub_download(name, "model.safetensors")).items()
        }
        self.depth = self.config["hidden_size"] // self.config["num_attention_heads"]
        evens = rawt.arange(0, self.depth, 2, dtype=rawt.float32)
        rates = self.config["rope_theta"] ** (evens / -self.depth)
        self.rates = rawt.concat([rates, rates])

    def norm(self, name, x):
        return x.rms_norm(self.weights[name], eps=self.config["rms_norm_eps"])

    def attend(self, name, x, turns, cache):
        query, key, value = (
            x.linear(self.weights[f"{name}.{part}_proj"])
            .reshape((len(x), -1, self.depth))
            .swapaxes(0, 1)
            for part in "qkv"
        )
        query, key = rotated(query, *turns), rotated(key, *turns)
        if name in cache:
            key, value = (rawt.concat(pair, axis=1) for pair in zip(cache[name], (key, value)))
        cache[name] = key, value
        heads = rawt.attention(query, key, value, causal=True)
        return heads.swapaxes(0, 1).reshape(x.shape).linear(self.weights[f"{name}.o_proj"])

    def feed_forward(self, name, x):
        gate, up, down = (self.weights[f"{name}.{part}_proj"] for part in ("gate", "up", "down"))
        return (x.linear(gate).silu() * x.linear(up)).linear(down)

    def logits(self, tokens, start, cache):
        """For the token after `tokens`. `cache` has the keys and values of the `start` before."""
        x = self.weights["embed_tokens"][rawt.asarray(tokens)]
        angles = rawt.arange(start, start + len(tokens))[:, None] * self.rates
        turns = angles.cos(), angles.sin()
        for number in range(self.config["num_hidden_layers"]):
            layer = f"layers.{number}."
            normed = self.norm(layer + "input_layernorm", x)
            x = x + self.attend(layer + "self_attn", normed, turns, cache)
            normed = self.norm(layer + "post_attention_layernorm", x)
            x = x + self.feed_forward(layer + "mlp", normed)
        return self.norm("norm", x[-1]).linear(self.weights["embed_tokens"])

    def generate(self, tokens, choose=rawt.argmax):
        """Tokens that follow `tokens`, until the end of the text or of the model's context."""
        cache, start = {}, 0
        while start + len(tokens) < self.config["max_position_embeddings"]:
            token = int(choose(self.logits(tokens, start, cache)))
            yield token
            if token == self.config["eos_token_id"]:
                return
            tokens, start = [token], start + len(tokens)


def sampler(temperature, top_k, top_p, seed):
    """Draws from the fewest of the `top_k` likeliest tokens that together have `top_p`."""
    generator = rawt.random.Generator(seed)

    def choose(logits):
        best, tokens = logits.top_k(min(top_k, len(logits)))
        best = (best - best[0]) / temperature
        likelier = best.softmax().cumulative_sum(include_initial=True)[:-1]
        return tokens[generator.categorical(rawt.where(likelier < top_p, best, -rawt.inf))]

    return choose


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt")
    parser.add_argument("--backend", default="numpy", help="numpy, torch, jax or cupy")
    parser.add_argument("--device", help="such as cuda")
    parser.add_argument("--max-tokens", type=int, default=200)
    parser.add_argument("--temperature", type=float, default=0.6, help="0 is greedy")
    parser.add_argument("--top-k", type=int, default=50)
    parser.add_argument("--top-p", type=float, default=0.9)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # for letters that the terminal lacks
    if not (args.temperature >= 0 and args.seed >= 0 and 0 < args.top_p <= 1):
        parser.error("--temperature and --seed must be 0 or more, and --top-p above 0, up to 1")
    if min(args.max_tokens, args.top_k) < 1:
        parser.error("--max-tokens and --top-k must be 1 or more")
    try:
        rawt.set_defaults(backend=args.backend, device=args.device)
    except rawt.BackendError as error:
        parser.error(str(error))
    model = Llama()
    prompt = model.tokenizer.encode(TEMPLATE.format(args.prompt)).ids
    if len(prompt) >= (context := model.config["max_position_embeddings"]):
        parser.error(f"the prompt has {len(prompt)} tokens; the model takes fewer than {context}")
    choose = rawt.argmax
    if args.temperature:
        choose = sampler(args.temperature, args.top_k, args.top_p, args.seed)
    text, made, began = DecodeStream(skip_special_tokens=True), 0, time.perf_counter()
    for token in islice(model.generate(prompt, choose), args.max_tokens):
        print(text.step(model.tokenizer, token) or "", end="", flush=True)
        made += 1
    rate = made / (time.perf_counter() - began)
    print(f"\n\n{made} tokens on {args.backend}, {rate:.1f} tokens per second")


if __name__ == "__main__":
    main()
