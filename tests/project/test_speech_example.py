"""The example that transcribes speech."""

import functools
import io
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
import scipy.signal
import scipy.stats
import soundfile
import torch
import transcribe
from running import published, run_without_torch

import rawt

# Synthetic speech, resampled to 16 kHz. The English is from Piper's voice en_US-ljspeech-medium,
# and the German from `espeak-ng -v de -s 140`.
ENGLISH, GERMAN = (Path(__file__).parents[1] / f"fixtures/speech-{x}.flac" for x in ("en", "de"))


def saved(samples, rate, subtype="PCM_16", kind="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


def spoken(file, rate=16_000):
    samples, own = soundfile.read(file)
    return scipy.signal.resample_poly(samples, rate, own) / 2


@pytest.fixture(scope="module")
def published_whisper():
    """From a file, to the spectrogram and the text that transformers gives."""
    import transformers

    model, tokenizer = published("WhisperForConditionalGeneration", transcribe.MODEL)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(transcribe.MODEL)

    @functools.cache
    def hear(file):
        features = extract(spoken(file), sampling_rate=16_000, return_tensors="pt").input_features
        tokens = model.generate(features, do_sample=False)[0]
        start = torch.tensor([[model.config.decoder_start_token_id]])
        logits = model(features, decoder_input_ids=start).logits[0, 0]
        return features[0], logits, tokenizer.decode(tokens, skip_special_tokens=True)

    return hear


@pytest.mark.download
@pytest.mark.thorough(on=("jax", "dask"))
@pytest.mark.rawt_backends("numpy", "torch", "jax", "dask", "cupy", "torch-cuda")
def test_whisper_matches_transformers(backend, published_whisper):
    features, logits, text = published_whisper(ENGLISH)
    assert "cold today, so we will stay at home" in text
    model, samples = transcribe.Whisper(), backend.tensor(spoken(ENGLISH), "float32")
    spectrogram = model.spectrogram(transcribe.resampled(samples, 16_000))
    rawt.testing.assert_close(spectrogram, features, rtol=0, atol=1e-3)
    heard, start = model.listen(spectrogram), model.rules["decoder_start_token_id"]
    caches = [rawt.zeros_like(x[:, :, :448]) for x in heard]
    found = model.logits(start, 0, caches, heard)
    rawt.testing.assert_close(found, logits, rtol=0, atol=5e-3)
    assert model.transcribe(spectrogram) == f"[en]{text}"


@pytest.mark.download
def test_text_past_the_limit_is_marked_as_cut_off():
    model, samples = transcribe.Whisper(), rawt.asarray(spoken(ENGLISH).astype("f4"))
    model.rules["max_length"] = 7  # the prompt takes four
    text = model.transcribe(model.spectrogram(transcribe.resampled(samples, 16_000)))
    assert words(text) == words("[en] the weather is [cut off]")


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100, 96_000])
def test_resampling_keeps_what_fits_and_drops_the_rest(rate):
    def tone(hertz, rate):
        return np.sin(2 * np.pi * hertz * np.arange(30 * rate) / rate) / 4

    samples = tone(3000, rate) + (rate > 20_000) * tone(9000, rate)
    wave = transcribe.resampled(rawt.asarray(samples.astype("f4")), rate)
    np.testing.assert_allclose(wave.to_numpy(), tone(3000, 16_000), atol=1e-5)


def test_a_long_recording_is_cut_in_its_pauses():
    samples = np.random.default_rng(0).uniform(-1, 1, 70_000).astype("f4")
    samples[27_000:27_400] = samples[50_000:50_400] = 0
    with soundfile.SoundFile(io.BytesIO(saved(samples, 1000, "FLOAT"))) as sound:
        starts, parts = zip(*transcribe.stretches(sound))
    np.testing.assert_allclose(starts, [0, 27.2, 50.2], atol=0.11)
    np.testing.assert_array_equal(np.concatenate([x.to_numpy() for x in parts]), samples)


@pytest.fixture
def transcribed(tmp_path, monkeypatch, capsys):
    """From a file's bytes to the lines that the command prints."""

    def call(content, *options):
        if content is not None:
            (tmp_path / "sound.wav").write_bytes(content)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["transcribe.py", "sound.wav", *options])
        transcribe.main()
        return capsys.readouterr().out.splitlines()

    return call


def words(text):
    return re.findall(r"\w+", text.lower())


@pytest.mark.download
@pytest.mark.parametrize(
    ("rate", "gains", "subtype", "kind"),
    [
        (8000, [1], "PCM_U8", "WAV"),
        (44_100, [0, 1], "PCM_24", "WAVEX"),
        pytest.param(48_000, [1] * 6, "PCM_32", "WAVEX", marks=pytest.mark.thorough),
        pytest.param(96_000, [2**15], "FLOAT", "WAV", marks=pytest.mark.thorough),
        pytest.param(22_050, [0.01], "DOUBLE", "RF64", marks=pytest.mark.thorough),
        pytest.param(8000, [1], "ULAW", "WAV", marks=pytest.mark.thorough),
    ],
)
def test_each_kind_of_file_gives_the_same_words(rate, gains, subtype, kind, transcribed):
    (line,) = transcribed(saved(np.outer(spoken(ENGLISH, rate), gains), rate, subtype, kind))
    assert words(line) == words("0:00 en the weather is cold today so we will stay at home")


@pytest.mark.download
def test_transcribe_command(tmp_path, published_whisper):
    pause = np.zeros(16_000 * 48)
    file, plot = tmp_path / "long.wav", tmp_path / "plot.png"
    file.write_bytes(saved(np.r_[spoken(ENGLISH), pause, spoken(GERMAN)], 16_000))
    done = run_without_torch("transcribe.py", file, "--plot", plot)
    assert done.returncode == 0, done.stderr
    english, silence, german = done.stdout.splitlines()
    assert words(english) == words("0:00 en" + published_whisper(ENGLISH)[2])
    assert silence == "0:20 [no speech]"
    assert words(german) == words("0:40 de" + published_whisper(GERMAN)[2])
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "cannot read sound.wav as sound"),
        (b"Dear diary, " * 9, "Format not recognised"),
        pytest.param(saved([], 8000), "no samples", marks=pytest.mark.download),
        pytest.param(saved([0.0], 4), "rate of 4 Hz", marks=pytest.mark.download),
        pytest.param(saved([np.nan], 8000, "FLOAT"), "NaN", marks=pytest.mark.download),
    ],
    ids=["missing", "empty", "text", "header", "rate", "nan"],
)
def test_transcribe_says_what_is_wrong_with_a_file(content, cause, transcribed, capsys):
    with pytest.raises(SystemExit):
        transcribed(content)
    assert cause in capsys.readouterr().err
