"""The game thread's CPU time for many conversations at once, each with a line of its own. The model is a stand-in."""

import time

import tickmind as tm
from report import figure, hardware

FRAME_S = 1 / 60


def cpu_s(count, **options):
    """From the first `talk` until the last reply is whole, with the default moderation."""
    model = tm.FunctionModel(lambda *_: "fine", say=lambda _: "Good day. What will it be?", latency=0.01, concurrency=8)
    with tm.Mind(model, **options) as mind:
        mind.talk("You are a smith.").reply_to("This loads the word lists.")
        mind.wait()
        start = time.thread_time()
        replies = [mind.talk("You are a smith.").reply_to(f"Hello, I am traveller {n}.") for n in range(count)]
        for reply in replies:
            while not reply.done:
                mind.tick(FRAME_S)
                time.sleep(FRAME_S)
        took_s = time.thread_time() - start
        talk = mind.stats()["talk"]
    assert (talk["by_model"], talk["unclassified"]) == (count + 1, 0), talk
    return took_s


if __name__ == "__main__":
    hardware()
    for name, options in ("in real time", {}), ("in lockstep", {"lockstep": True}):
        few_s, many_s = map(min, zip(*[(cpu_s(100, **options), cpu_s(1000, **options)) for _ in range(2)], strict=True))
        figure(f"100 conversations at once, {name}", few_s * 1000, "ms")
        figure("  1,000", many_s * 1000, "ms")
        figure("  over 100", many_s / few_s, "x", most=12)
