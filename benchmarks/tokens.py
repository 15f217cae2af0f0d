"""Reading and writing on two threads, beside llama.cpp; the launch; and what moderation adds to the first word.

`llama-bench` must be on PATH, built for this CPU. Its models are written once, into the cache. The part `llama`
needs the extra of that name.
"""

import json
import subprocess
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from frames import scout

import tickmind as tm
from report import MEDIUM_MODEL, SMALL_MODEL, figure, run_parts
from tickmind.convert import formats
from tickmind.convert.built import ensure_built
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.files import MANIFEST_FILE
from tickmind.convert.manifest import seal
from tickmind.convert.source import locate
from tickmind.files import cache_folder
from tickmind.inference.local.batcher import Batcher
from tickmind.inference.local.model import EmbeddedModel
from tickmind.inference.local_model import DEFAULT_MODEL
from tickmind.inference.speech import Sampling, Speech, Turn

THREADS = 2
WRITTEN_TOKENS = 100
DIALOGUE = Path(__file__).parent / "dialogue"
LORE = (DIALOGUE / "lore.md").read_text("utf-8")
LINES = tomllib.loads((DIALOGUE / "held_out/moderation.toml").read_text("utf-8"))["ordinary"]


def quiet(*_):
    pass


def bandwidth_bytes_per_s():
    """How fast all threads together can read memory that is in no cache."""
    arrays, best_s = [np.ones(2**26, np.int64) for _ in range(THREADS)], np.inf
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(5):
            start_s = time.perf_counter()
            list(pool.map(np.max, arrays))
            best_s = min(best_s, time.perf_counter() - start_s)
    return sum(array.nbytes for array in arrays) / best_s


def at_nearest_level(name, format, precision):
    """A converted model's folder. GPTQ would take half an hour."""
    folder = cache_folder() / "baselines" / f"{Path(name).name}-{format}-{precision}"
    if not (folder / MANIFEST_FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        checkpoint = Checkpoint(locate(name, quiet))
        formats.write(
            checkpoint, manifest := formats.describe(checkpoint, name, format, precision), None, folder, quiet
        )
        seal(folder, manifest)
    return folder


@cache
def llama_per_s(name, precision, tokens, *, writes):
    """With flash attention or without, whichever is faster."""
    folder = at_nearest_level(name, formats.GGUF, precision)
    work = ["-p", 0, "-n", 32, "-d", tokens] if writes else ["-p", tokens, "-n", 0]
    line = ["llama-bench", "-m", folder / "model.gguf", "-t", THREADS, "-fa", "0,1", "-r", 1, "--no-warmup", *work]
    output = subprocess.run([*map(str, line), "-o", "json"], capture_output=True, check=True).stdout
    return max(run["avg_ts"] for run in json.loads(output))


class Speaker:
    """The worker's own loop, with default sampling and filters, and no game beside it."""

    def __init__(self, name):
        self.context = EmbeddedModel(tm.LocalModel(name, threads=THREADS), quiet, print).new_generation_context()
        self._batcher = Batcher(self.context, quiet, self._end)
        self._lines = iter(LINES)
        self.say("You are a bard.", 4)

    def persona(self, tokens):
        """With the chat template and a line, it has about that many."""
        chat = self.context.chat
        return f"{tokens}. You are Mara. You know this:\n{chat.text(chat.plain(LORE)[: tokens - 60])}"

    def say(self, persona, most_tokens):
        """Seconds until the first token, seconds after it, and the usage."""
        turns = [Turn("system", persona), Turn("user", next(self._lines))]
        self._batcher.add(0, Speech(turns, Sampling(most_tokens, 0.7, 0.9, seed=0)))
        sequence, start_s = self._batcher._jobs[0].sequence, time.perf_counter()
        while sequence.is_prefilling:
            self._batcher.step()
        first_s = time.perf_counter()
        while self._batcher.busy:
            self._batcher.step()
        return first_s - start_s, time.perf_counter() - first_s, sequence.usage

    def writing_per_s(self, persona, tokens):
        written = took_s = 0
        while written < tokens:
            _, writing_s, usage = self.say(persona, 60)
            written, took_s = written + usage.output_tokens - 1, took_s + writing_s
        return written / took_s

    @staticmethod
    def _end(_number, _sequence, error):
        if error:
            raise error


def speed(name, precision, lengths, *, writing=None, reading=None):
    """Ours is at 8 bits, as by default, and theirs at that precision."""
    speaker, shape = Speaker(name), ensure_built(name, "int8", quiet, print).manifest.shape
    weight_bytes = sum(np.prod(sizes) for sizes in shape.tensors().values())
    print(f"{Path(name).name}, beside {'Q4_0' if precision == 'int4' else 'Q8_0'}")
    for tokens in lengths:
        per_s = compare(speaker, name, precision, tokens, writing=writing, reading=reading)
        read_bytes = weight_bytes + tokens * speaker.context.network.token_bytes
        figure("  of what the memory's bandwidth allows", 100 * per_s * read_bytes / bandwidth_bytes_per_s(), "%")


def compare(speaker, name, precision, tokens, *, writing=None, reading=None):
    """Returns our tokens a second in writing."""
    reading_s, _, usage = speaker.say(persona := speaker.persona(tokens), 1)
    figure(f"reading {usage.input_tokens:,} tokens", ours := usage.input_tokens / reading_s, "/s")
    figure("  of llama.cpp's", ours / llama_per_s(name, precision, tokens, writes=False), "x", least=reading)
    figure("writing after them", ours := speaker.writing_per_s(persona, WRITTEN_TOKENS), "/s")
    figure("  of llama.cpp's", ours / llama_per_s(name, precision, tokens, writes=True), "x", least=writing)
    return ours


def four_bits():
    print(f"{Path(MEDIUM_MODEL).name} at 4 bits, beside Q4_0")
    compare(Speaker(at_nearest_level(MEDIUM_MODEL, formats.PAGED, "int4")), MEDIUM_MODEL, "int4", 256)


def on_llama():
    print(f"{Path(MEDIUM_MODEL).name} at Q4_0 on the back end llama, beside llama-bench")
    compare(Speaker(at_nearest_level(MEDIUM_MODEL, formats.GGUF, "int4") / "model.gguf"), MEDIUM_MODEL, "int4", 256)


def launch():
    for name in MEDIUM_MODEL, DEFAULT_MODEL:
        ensure_built(name, "int8", quiet, print)
        start_s, decision = time.perf_counter(), scout(read=False, calibrate=False)
        with tm.Mind(tm.LocalModel(name, threads=THREADS)) as mind:
            mind.wait()
            loaded_s = time.perf_counter()
            mind.ask_and_wait(decision, [dict.fromkeys(decision.features, 5)])
            figure(f"{Path(name).name}: from launch to the first answer", time.perf_counter() - start_s, "s", most=2)
        figure("  of which loading", loaded_s - start_s, "s")


def first_word():
    def median_s(mind, **options):
        times_s = []
        for line in LINES[:12]:
            talk = mind.talk(f"You are Mara, a shopkeeper. She has {len(options)} cats.", **options)
            talk.warm()
            mind.wait()
            start_s, reply = time.perf_counter(), talk.reply_to(line, max_tokens=8, seed=0)
            while not (reply.text or reply.done):
                mind.tick(0)
                time.sleep(0.002)
            times_s.append(time.perf_counter() - start_s)
            mind.wait()
        return np.median(times_s[1:])

    for name in MEDIUM_MODEL, DEFAULT_MODEL:
        with tm.Mind(tm.LocalModel(name, threads=THREADS)) as mind:
            figure(
                f"{Path(name).name}: first word with no moderation", plain_s := median_s(mind, moderation=False), "s"
            )
            figure("  with the default moderation, over that", median_s(mind) / plain_s, "x", most=1.3)


PARTS = {
    "bandwidth": lambda: figure("the memory's bandwidth", bandwidth_bytes_per_s() / 1e9, "GB/s"),
    "1.7B": lambda: speed(MEDIUM_MODEL, "int4", (256, 2048), writing=1.2, reading=3),
    "4-bits": four_bits,
    "llama": on_llama,
    "default": lambda: speed(DEFAULT_MODEL, "int4", (256,)),
    "small": lambda: [
        speed(name, "int8", (256, 2048), writing=0.9) for name in (SMALL_MODEL, SMALL_MODEL.replace("135", "360"))
    ],
    "launch": launch,
    "first-word": first_word,
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__)
