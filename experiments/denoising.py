"""The noise model alone: how many wrong readings it corrects, and at what cost

Each sensor's readings are replaced by another of its values at the given rate. "Wrong" and
"Unknown" count the readings after correction. Times are processor seconds on one thread. One seed.
"""

import time

import numpy as np

import clasm
from clasm.induction.noise import denoise
from experiments import logs, mixed_worlds
from experiments.common import sized, timed, write_report
from experiments.panel import Panel


def decode_readings(experience: clasm.Experience) -> np.ndarray:
    """Return the index of each sensor's value after each step of `experience`."""
    return np.array([experience.column(sensor.name).codes[1] for sensor in experience.senses])


def measure_correction(name: str, clean: clasm.Experience, rate: float) -> dict:
    """Return the row `name` for the steps `clean`, misread at `rate`."""
    noisy = logs.misread(clean, rate, seed=0) if rate else clean
    (corrected, rates), seconds = timed(denoise, noisy, clock=time.process_time)
    true_values, readings, estimates = map(decode_readings, (clean, noisy, corrected))
    return {
        "world": name,
        "steps": len(clean),
        "sensors": len(clean.senses),
        "% rate": 100 * rate,
        "% estimated": 100 * np.median(list(rates.values()) or [0]),
        "misread": int(np.sum(readings != true_values)),
        "wrong": int(np.sum((estimates != true_values) & (estimates >= 0))),
        "Unknown": int(np.sum(estimates < 0)),
        "seconds": seconds,
    }


def main() -> None:
    denoise(logs.misread(clasm.record("taxi", 2000), 0.05, seed=0))  # loads the kernels
    bits = np.random.default_rng(0).integers(2, size=(sized(10_000) + 1, 1001))
    mixed = mixed_worlds.generate_log(["objects", "grid", "categories"], sized(5000), seed=0)
    microworld = clasm.record("microworld", sized(100_000))
    cases = [
        ("microworld", microworld, 0),
        ("random bits", logs.walk(bits[:, 1:], bits[1:, 0], [f"bit{n}" for n in range(1000)]), 0),
        ("microworld", microworld[: sized(20_000)], 0.05),
        ("microworld", microworld[: sized(20_000)], 0.1),
        ("taxi", clasm.record("taxi", sized(20_000)), 0.05),
        ("blocksworld", clasm.record("blocksworld", sized(10_000)), 0.05),
        ("objects, a grid and a dial", mixed, 0.05),
        ("FrozenLake", clasm.record("gym:FrozenLake-v1", sized(10_000)), 0.05),
        ("panel", clasm.record(Panel(100), sized(5000)), 0.05),
        ("panel", clasm.record(Panel(1000), sized(5000)), 0.05),
    ]
    write_report([measure_correction(*case) for case in cases])


if __name__ == "__main__":
    main()
