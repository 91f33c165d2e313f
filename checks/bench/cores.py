"""How much of the processor training uses: beside a pure FMA loop on one core and on two, and at ten times the size."""

from __future__ import annotations

import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from common import SECANT, machine, measure, secant, table

SYMBOLS, EMBED, ROUNDS = 65, 64, 5
SHAPES = [(50, 32, 256, 2, 16), (100, 64, 512, 1, 6)]  # T, B, H, layers, and the steps to time
TIERS = {"avx512": ["-mavx512f", "-DVECTOR_BYTES=64"], "avx2": ["-mavx2", "-mfma", "-DVECTOR_BYTES=32"]}


def peak(program: Path, cores: int) -> float:
    running = [subprocess.Popen([program], stdout=subprocess.PIPE) for _ in range(cores)]
    return sum(float(process.communicate()[0]) for process in running)


def one_round(program: Path, flags: list[str], flops: float) -> list[float]:
    """The peak, the LSTM's rate, and the speed-ups of the loop, of two threads and of two devices."""
    alone = peak(program, 1)
    profile = secant("train", *flags, "--threads=1", "--profile")
    milliseconds = sum(r["forward_ms"] + r["backward_ms"] for r in profile["results"] if r["op"] == "lstm")
    settings = (["--threads=1"], ["--threads=2"], ["--threads=1", "--devices=cpu:0,cpu:1"])
    one, threads, devices = (secant("train", *flags, *more)["steps_per_second"] for more in settings)
    return [alone, flops / milliseconds / 1e6, peak(program, 2) / alone, threads / one, devices / one]


def use_of_cores(folder: Path, data: list[str]) -> None:
    program, rows = folder / "peak", []
    tier = TIERS.get(secant("devices", "cpu")["isa"], [])
    subprocess.run(
        ["cc", "-O2", "-ffp-contract=fast", *tier, Path(__file__).with_name("peak.c"), "-o", program], check=True
    )
    for unroll, batch, hidden, layers, steps in SHAPES:
        flags = [
            *data,
            f"--unroll={unroll}",
            f"--batch={batch}",
            f"--hidden={hidden}",
            f"--layers={layers}",
            f"--steps={steps}",
        ]
        # Only what is done counts: two of the first layer's three input products are taken over the symbols.
        flops = 8 * hidden * (unroll * batch * (EMBED + 3 * (2 * layers - 1) * hidden) + 2 * SYMBOLS * EMBED)
        rounds = [one_round(program, flags, flops) for _ in range(ROUNDS)]
        top, rate, loop, *ours = (statistics.median(column) for column in zip(*rounds, strict=True))
        rows.append([(unroll, batch, hidden, layers), f"{top:.0f}", f"{rate:.0f} ({rate / top:.0%})", f"{loop:.2f}"])
        rows[-1] += [f"{gain:.2f} ({gain / loop:.0%})" for gain in ours]
    table(
        ["T, B, H, layers", "FMA peak, GFLOP/s", "LSTM, GFLOP/s", "Two cores: FMA loop", "Two threads", "Two devices"],
        rows,
    )


def growth(folder: Path, data: list[str]) -> None:
    for words in (2_000, 20_000):
        chance = random.Random(words)
        for label in ("neg", "pos"):
            lines = (" ".join(f"w{chance.randrange(words)}" for _ in range(20)) for _ in range(5000))
            (folder / f"{words}.{label}").write_text("\n".join(lines))
    sentiment = ["--task=sentiment", "--layers=1", "--steps=100"]
    pairs = {
        "Sequence length, 100 to 1,000": [[*data, "--steps=12", f"--unroll={n}"] for n in (100, 1000)],
        "Batch, 32 to 320": [[*data, "--steps=30", f"--batch={n}"] for n in (32, 320)],
        "Vocabulary, 2,000 to 20,000": [[*sentiment, f"--data={folder}/{n}"] for n in (2000, 20000)],
    }
    rows = []
    for name, pair in pairs.items():
        speeds = [[secant("train", *flags, "--threads=1")["steps_per_second"] for flags in pair] for _ in range(3)]
        small, large = (measure(SECANT, "train", *flags, "--threads=1")[1] for flags in pair)
        rows.append([name, f"{statistics.median(a / b for a, b in speeds):.1f}", f"{small:.0f} to {large:.0f}"])
    table(["Ten times the", "A step, times as long", "MiB"], rows)


def main() -> None:
    print(f"Training in f32 on {machine()}\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "text").write_bytes(bytes(random.Random(0).choices(range(32, 32 + SYMBOLS), k=1_000_000)))
        (folder / "valid").write_bytes(b"!!")
        data = [f"--data={folder}/text", f"--valid={folder}/valid"]
        use_of_cores(folder, data)
        growth(folder, data)


if __name__ == "__main__":
    main()
