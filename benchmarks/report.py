"""The benchmark's table."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from embedscore.support import cores

Rounds = list[dict[str, Any]]


def processor() -> str:
    name, features = cores.processor()
    return f"{name}, {' '.join(features)}"


def processor_flags() -> list[str]:
    return Path("/proc/cpuinfo").read_text().split() if sys.platform == "linux" else []


def errors(rounds: Rounds, reference: Rounds) -> np.ndarray:
    return np.abs(np.array([result["scores"] for result in rounds]) - reference[0]["scores"])


def table(results: dict[str, Rounds], reference: str) -> str:
    """Medians over the rounds, and their ratio to the reference's. Its range is of the rounds."""
    heads = (
        "pairs/s",
        "ratio (range)",
        "error mean / max",
        "p50 ms",
        "p99 ms",
        "cold start s",
        "peak MB",
    )
    lines = [["", *heads], ["---"] * (len(heads) + 1)]
    for name, rounds in results.items():
        rates = np.array([result["rate"] for result in rounds])
        reference_rates = [result["rate"] for result in results[reference]]
        ratios = rates / reference_rates
        ratio = np.median(rates) / np.median(reference_rates)
        cells = [name, f"{np.median(rates):.2f}"]
        cells.append(f"{ratio:.2f} ({ratios.min():.2f}-{ratios.max():.2f})")
        if "scores" in rounds[0]:
            error = errors(rounds, results[reference])
            latencies = np.concatenate([result["latencies"] for result in rounds]) * 1e3
            cells += [
                "" if name == reference else f"{error.mean():.1e} / {error.max():.1e}",
                *(f"{np.percentile(latencies, rank):.0f}" for rank in (50, 99)),
                f"{np.median([result['cold_start'] for result in rounds]):.2f}",
                f"{max(result['memory'] for result in rounds) / 1e6:.0f}",
            ]
        lines.append(cells + [""] * (len(heads) + 1 - len(cells)))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def chart_points(results: dict[str, Rounds], reference: str, model: str) -> dict[str, Any]:
    rates = {name: np.median([r["rate"] for r in rounds]) for name, rounds in results.items()}
    return {
        "title": f"{model} on {processor().partition(' (')[0].partition(',')[0]}",
        "reference": reference,
        "rates": rates,
        "errors": {
            name: errors(rounds, results[reference]).mean()
            for name, rounds in results.items()
            if name != reference and "scores" in rounds[0]
        },
    }
