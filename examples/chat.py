"""Stream a reply from SmolLM2-135M-Instruct, a language model written on rawt.

    python examples/chat.py "Why is the sky blue?" --backend torch

The weights are downloaded from Hugging Face on first use (270 MB), and run in float32. With
`--weights bfloat16` they stay as they are stored, in half the memory, and tokens come sooner.
"""

import argparse
import json
import sys
import time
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
PARTS = {
    "first": "input_layernorm",
    "second": "post_attention_layernorm",
    **{part: f"self_attn.{part}_proj" for part in "qkvo"},
    **{part: f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}


def rotated(x, cos, sin):
    """Rotary positions: each cell of a head's first half turns with its twin in the second."""
    half = x.shape[-1] // 2
    return x * cos + rawt.concat([-x[..., half:], x[..., :half]], axis=-1) * sin


class Llama:
    """A decoder of the Llama family, on the default backend."""

    def __init__(self, name=MODEL, weights="float32"):
        self.config = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())
        self.tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        arrays = load_file(hf_hub_download(name, "model.safetensors"))

        def weight(key):
            return rawt.asarray(arrays[f"model.{key}.weight"], like=rawt.empty(0, dtype=weights))

        self.embeddings, self.last_norm = weight("embed_tokens"), weight("norm")
        self.layers = [
            {part: weight(f"layers.{number}.{key}") for part, key in PARTS.items()}
            for number in range(self.config["num_hidden_layers"])
        ]
        self.depth = self.config["hidden_size"] // self.config["num_attention_heads"]
        evens = rawt.arange(0, self.depth, 2, dtype=rawt.float32)
        rates = self.config["rope_theta"] ** (evens / -self.depth)
        self.rates = rawt.concat([rates, rates])
        # The caches keep their shape and the position is a tensor, so one record of a block serves
        # every layer and every new token.
        self.embed, self.block, self.head = map(rawt.jit, (self._embed, self._block, self._head))

    def empty_caches(self, length):
        """For each layer, room for so many keys and values."""
        shape = (length, 2, self.config["num_key_value_heads"], self.depth)
        return [rawt.zeros(shape) for _ in self.layers]

    def norm(self, x, weight):
        return x.rms_norm(weight, eps=self.config["rms_norm_eps"])

    def attend(self, x, layer, cache, positions):
        query, key, value = (x.linear(layer[p]).reshape((len(x), -1, self.depth)) for p in "qkv")
        angles = positions[:, None, None] * self.rates
        query, key = (rotated(part, angles.cos(), angles.sin()) for part in (query, key))
        cache[positions] = rawt.stack([key, value], axis=1)
        is_seen = rawt.arange(len(cache)) <= positions[:, None]
        query, key, value = (part.swapaxes(0, 1) for part in (query, cache[:, 0], cache[:, 1]))
        heads = rawt.attention(query, key, value, mask=is_seen)
        return heads.swapaxes(0, 1).reshape(x.shape).linear(layer["o"])

    def _embed(self, tokens):
        return self.embeddings[tokens].astype(rawt.float32, copy=False)

    def _block(self, x, layer, cache, start):
        positions = start + rawt.arange(len(x))
        x = x + self.attend(self.norm(x, layer["first"]), layer, cache, positions)
        y = self.norm(x, layer["second"])
        return x + (y.linear(layer["gate"]).silu() * y.linear(layer["up"])).linear(layer["down"])

    def _head(self, x):
        return self.norm(x[-1], self.last_norm).linear(self.embeddings)

    def logits(self, tokens, start, caches):
        """For the token after `tokens`, which begin at `start`. It adds them to the caches."""
        x, start = self.embed(rawt.asarray(tokens)), rawt.asarray(start)
        for layer, cache in zip(self.layers, caches):
            x = self.block(x, layer, cache, start)
        return self.head(x)

    def generate(self, tokens, choose=rawt.argmax, most=200):
        """Up to `most` tokens that follow `tokens`, until the end of the text or of the context."""
        length = min(len(tokens) + most, self.config["max_position_embeddings"])
        caches, token = self.empty_caches(length), tokens[-1]
        if len(tokens) > 1:
            self.logits(tokens[:-1], 0, caches)
        for position in range(len(tokens) - 1, length - 1):
            yield (token := int(choose(self.logits([token], position, caches))))
            if token == self.config["eos_token_id"]:
                return


def sampler(temperature, top_k, top_p, seed):
    """Draws from the fewest of the `top_k` likeliest tokens that together have `top_p`."""
    generator = rawt.random.Generator(seed)

    @rawt.jit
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
    parser.add_argument("--weights", default="float32", choices=["float32", "bfloat16"])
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
    model = Llama(weights=args.weights)
    prompt = model.tokenizer.encode(TEMPLATE.format(args.prompt)).ids
    if len(prompt) >= (context := model.config["max_position_embeddings"]):
        parser.error(f"the prompt has {len(prompt)} tokens; the model takes fewer than {context}")
    choose = rawt.argmax
    if args.temperature:
        choose = sampler(args.temperature, args.top_k, args.top_p, args.seed)
    text, times = DecodeStream(skip_special_tokens=True), [time.perf_counter()]
    for token in model.generate(prompt, choose, args.max_tokens):
        print(text.step(model.tokenizer, token) or "", end="", flush=True)
        times.append(time.perf_counter())
    made, wait = len(times) - 1, times[1] - times[0]
    rate = (made - 1) / (times[-1] - times[1]) if made > 1 else 1 / wait
    print(f"\n\n{made} tokens on {args.backend}, the first in {wait:.1f} s", end=", ")
    print(f"then {rate:.1f} tokens per second")


if __name__ == "__main__":
    main()
