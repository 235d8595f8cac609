"""Draws speed against error, from the JSON that `benchmarks.run --chart` pipes in."""

import json
import sys

import matplotlib
from matplotlib.figure import Figure


def main() -> None:
    points = json.load(sys.stdin)
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "embedscore"})
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", title=points["title"])
    axes.set(xlabel="Mean difference from the reference (lower is better)", ylabel="Pairs a second")
    for name, rate in points["rates"].items():
        if name in points["errors"]:
            place = max(points["errors"][name], 1e-8), rate
            axes.plot(*place, "o", color="#c2410c" if name.startswith("embedscore") else "#334155")
            axes.annotate(name, place, (0, -14), textcoords="offset points", ha="center")
        else:
            style = "-" if name == points["reference"] else ":"
            axes.axhline(rate, color="#94a3b8", linestyle=style, zorder=0)
            axes.text(
                0.3, rate, name, color="#64748b", va="bottom", transform=axes.get_yaxis_transform()
            )
    axes.margins(x=0.15, y=0.1)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
