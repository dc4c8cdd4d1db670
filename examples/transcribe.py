"""Write down the speech in a WAV file, with Whisper-tiny written on rawt.

    python examples/transcribe.py speech.wav

The file may have any rate, sample width, number of channels and length. The weights are downloaded
from Hugging Face on first use (150 MB). The model is small, and makes fewest mistakes in English.
"""

import argparse
import json
import sys
import textwrap
from pathlib import Path

import soundfile
from huggingface_hub import hf_hub_download
from matplotlib.figure import Figure
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import rawt

MODEL = "openai/whisper-tiny"
RATE, SECONDS, WINDOW, HOP = 16_000, 30, 400, 160  # the model hears 30 s, in frames of 25 ms


def stretches(sound):
    """The start in seconds and the samples of each part of up to 30 s, which ends in a pause."""
    rate, start, rest = sound.samplerate, 0, rawt.empty(0)
    if not 1000 <= rate <= 10**6:
        raise ValueError(f"the file's rate of {rate} Hz is not from 1 kHz to 1 MHz")
    while len(channels := sound.read(SECONDS * rate - len(rest), "float32", always_2d=True)):
        rest = rawt.concat([rest, rawt.asarray(channels, like=rest).mean(1)])
        if not rest.isfinite().all():
            raise ValueError("some of the file's samples are NaN or infinite")
        if len(rest) == SECONDS * rate:  # cut in the quietest 0.2 s of the last 10
            loudness = rest[-50 * (beat := rate // 5) :].reshape((50, beat)).var(1)
            end = len(rest) - (50 - int(loudness.argmin())) * beat + beat // 2
            yield start / rate, rest[:end]
            start, rest = start + end, rest[end:]
    if not len(rest):
        raise ValueError("the file has no samples")
    yield start / rate, rest


def resampled(samples, rate):
    """30 s at the model's rate, from -1 to 1. Higher frequencies are cut from the spectrum."""
    spectrum = rawt.fft.rfft(samples, n=SECONDS * rate, norm="forward")
    wave = rawt.fft.irfft(spectrum, n=SECONDS * RATE, norm="forward")
    return wave / wave.abs().max().clip(min=1)


class Whisper:
    """A transformer from sound to text, on the default backend."""

    def __init__(self, name=MODEL):
        self.config, self.rules, features = (
            json.loads(Path(hf_hub_download(name, f"{part}config.json")).read_bytes())
            for part in ("", "generation_", "preprocessor_")
        )
        self.tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        self.filters = rawt.asarray(features["mel_filters"])
        self.weights = {
            key.removeprefix("model."): rawt.asarray(array, like=self.filters)
            for key, array in load_file(hf_hub_download(name, "model.safetensors")).items()
        }
        self.languages = {key[2:-2]: token for key, token in self.rules["lang_to_id"].items()}
        self.listen, self.logits, self.write = map(
            rawt.jit, (self._listen, self._logits, self._write)
        )

    def spectrogram(self, wave):
        """(bands, frames): the log of the power in each band of the mel scale."""
        padded = wave.pad([(WINDOW // 2, WINDOW // 2)], mode="reflect")
        frames = padded.sliding_window_view(WINDOW)[:-1:HOP]
        hann = (rawt.arange(float(WINDOW)) * (rawt.pi / WINDOW)).sin().square()
        power = self.filters @ rawt.fft.rfft(frames * hann).abs().square().T
        level = power.clip(min=1e-10).log10()
        return level.clip(min=level.max() - 8) / 4 + 1

    def parameters(self, name):
        return self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")

    def heads(self, name, x, parts):
        """(parts, heads, length, depth), of queries, keys or values."""
        x = rawt.stack([x.linear(*self.parameters(f"{name}.{part}_proj")) for part in parts])
        return x.reshape((*x.shape[:2], self.config["encoder_attention_heads"], -1)).swapaxes(1, 2)

    def attend(self, name, query, key, value, mask=None):
        mixed = rawt.attention(query, key, value, mask=mask).swapaxes(0, 1)
        return mixed.reshape((len(mixed), -1)).linear(*self.parameters(f"{name}.out_proj"))

    def norm(self, name, x):
        return x.layer_norm(*self.parameters(f"{name}layer_norm"))

    def feed_forward(self, layer, x):
        hidden = self.norm(f"{layer}.final_", x).linear(*self.parameters(f"{layer}.fc1"))
        return hidden.gelu().linear(*self.parameters(f"{layer}.fc2"))

    def _listen(self, x):
        """From a spectrogram to the keys and values that each layer of the decoder hears."""
        for stride in (1, 2):
            kernel, bias = self.parameters(f"encoder.conv{stride}")
            x = x.conv1d(kernel, stride, 1, bias=bias).gelu()
        x = x.T + self.weights["encoder.embed_positions.weight"]
        for number in range(self.config["encoder_layers"]):
            own = (layer := f"encoder.layers.{number}") + ".self_attn"
            x = x + self.attend(own, *self.heads(own, self.norm(f"{own}_", x), "qkv"))
            x = x + self.feed_forward(layer, x)
        x, numbers = self.norm("encoder.", x), range(self.config["decoder_layers"])
        return [self.heads(f"decoder.layers.{n}.encoder_attn", x, "kv").clone() for n in numbers]

    def _logits(self, token, position, caches, heard):
        """For the token after this one, which it adds to the caches."""
        words, places = (self.weights[f"decoder.embed_{x}.weight"] for x in ("tokens", "positions"))
        x = (words[token] + places[position])[None]
        is_seen = rawt.arange(self.rules["max_length"]) <= position
        for number, cache in enumerate(caches):
            layer = f"decoder.layers.{number}"
            own, other = f"{layer}.self_attn", f"{layer}.encoder_attn"
            parts = self.heads(own, self.norm(f"{own}_", x), "qkv")
            cache[:, :, position] = parts[1:, :, 0]
            x = x + self.attend(own, parts[0], *cache, is_seen)
            (query,) = self.heads(other, self.norm(f"{other}_", x), "q")
            x = x + self.attend(other, query, *heard[number])
            x = x + self.feed_forward(layer, x)
        return self.norm("decoder.", x[0]).linear(words)

    def _write(self, prompt, caches, heard):
        """The number of tokens, and a row of them: the prompt, then the likeliest at each step."""
        end, limit = self.tokenizer.token_to_id("<|endoftext|>"), self.rules["max_length"]
        every = rawt.arange(self.config["vocab_size"])
        is_barred = rawt.isin(every, self.rules["suppress_tokens"]) | (every > end)

        def goes_on(state):
            count, tokens, *_ = state
            return (count < limit) & (tokens[count - 1] != end)

        def step(state):
            count, tokens, caches, heard = state
            logits = self._logits(tokens[count - 1], count - 1, caches, heard)
            best = rawt.where(is_barred, -rawt.inf, logits).argmax()
            tokens[count] = rawt.where(count < len(prompt), tokens[count], best)
            return count + 1, tokens, caches, heard

        # Dask keeps a loop's state between steps. It would compute anything else again.
        state = rawt.asarray(1), prompt.pad([(0, limit - len(prompt))]), caches, heard
        return rawt.while_loop(goes_on, step, state)[:2]

    def transcribe(self, spectrogram, language=None):
        """The language and the likeliest text, with a remark in brackets where it is in doubt."""
        heard, special = self.listen(spectrogram), self.tokenizer.token_to_id
        caches = [rawt.zeros_like(x[:, :, : self.rules["max_length"]]) for x in heard]
        start = special("<|startoftranscript|>")
        chances = self.logits(start, 0, caches, heard).softmax().tolist()
        if (silence := chances[special("<|nocaptions|>")]) > 0.9:
            return "[no speech]"
        language = language or max(self.languages, key=lambda x: chances[self.languages[x]])
        task = special("<|transcribe|>"), special("<|notimestamps|>")
        prompt = rawt.asarray([start, self.languages[language], *task])
        count, tokens = self.write(prompt, caches, heard)
        tokens = tokens[len(prompt) : int(count)].tolist()
        label = f"[{language}, or no speech]" if silence > 0.4 else f"[{language}]"
        is_whole = tokens[-1] == special("<|endoftext|>")
        return label + self.tokenizer.decode(tokens) + ("" if is_whole else " [cut off]")


def draw(path, spectrogram, seconds, text):
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes, extent = figure.subplots(), (0, SECONDS, 0, len(spectrogram))
    axes.imshow(spectrogram.to_numpy(), "magma", origin="lower", aspect="auto", extent=extent)
    axes.set(xlim=(0, seconds), xlabel="seconds", ylabel="mel band, up to 8 kHz")
    axes.set_title("\n".join(textwrap.wrap(text, 110, max_lines=5)), size=9, parse_math=False)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--backend", default="numpy", help="numpy, torch, jax, dask or cupy")
    parser.add_argument("--device", help="such as cuda")
    parser.add_argument("--language", help="such as en or de; otherwise the model guesses it")
    parser.add_argument("--plot", default="transcribe.png", metavar="FILE")
    args = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # for letters that the terminal lacks
    try:
        rawt.set_defaults(backend=args.backend, device=args.device)
        with args.file.open("rb") as file, soundfile.SoundFile(file) as sound:
            model, first = Whisper(), None
            if args.language not in (None, *model.languages):
                parser.error(f"--language must be one of {', '.join(model.languages)}")
            for start, samples in stretches(sound):
                spectrogram = model.spectrogram(resampled(samples, sound.samplerate))
                text = model.transcribe(spectrogram, args.language)
                print(f"{start // 60:.0f}:{int(start % 60):02} {text}", flush=True)
                first = first or (spectrogram, len(samples) / sound.samplerate, text)
        draw(args.plot, *first)
    except (rawt.BackendError, OSError, ValueError) as error:
        parser.error(str(error))
    except soundfile.LibsndfileError as error:
        parser.error(f"cannot read {args.file} as sound: {error.error_string} Save it as WAV.")
    print(f"The plot of the first {first[1]:.1f} s is in {args.plot}", file=sys.stderr)


if __name__ == "__main__":
    main()
