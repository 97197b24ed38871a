"""Figures 4 and 6, from the saved results on PubMed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .systems import HOPS, MSG, SEEDS, UNCHANGED, Result
from .tables import interval, unblocked

_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#777777"]  # told apart with any colour vision
_PARTS = ["first", "2nd", "3rd", "4th", "last"]


def draw(results: dict[str, Result], folder: Path) -> None:
    for name, plot in (("figure-4a", _hops), ("figure-4b", _places), ("figure-6", _duplication)):
        figure = Figure(figsize=(9 if plot is _places else 6, 3.2), layout="constrained")
        plot(figure, results)
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(folder / f"{name}.png", dpi=110)


def _hops(figure: Figure, results: dict[str, Result]) -> None:
    axes = figure.subplots()
    for system in HOPS:
        if system.name in results:
            mean, low, high = interval(results[system.name]["rouge1"])
            axes.errorbar(system.settings["num_hops"], mean, [[mean - low], [high - mean]], fmt="o", color=_COLOURS[0])
    if seeds := [np.mean(results[system.name]["rouge1"]) for system in SEEDS if system.name in results]:
        axes.plot([3.1] * len(seeds), seeds, "x", color=_COLOURS[1], label="other seeds")
        figure.legend(frameon=False, loc="outside upper right")
    axes.set(xlabel="Hops", ylabel="ROUGE-1, with its 95% interval", xticks=range(1, len(HOPS) + 1))


def _places(figure: Figure, results: dict[str, Result]) -> None:
    names = [name for name in (MSG, *(system.name for system in SEEDS), UNCHANGED) if name in results]
    panels = figure.subplots(1, max(1, len(names)), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=False):
        _bars(axes, _PARTS, {f"Hop {hop}": own for hop, own in enumerate(results[name]["hop_places"], start=1)})
        axes.set_title(name, fontsize="medium")
    panels[0].set_ylabel("Percent of documents")
    figure.supxlabel("The fifth of the document that holds a hop's most important sentence", fontsize="medium")
    if names:
        panels[0].legend(frameon=False)


def _duplication(figure: Figure, results: dict[str, Result]) -> None:
    axes = figure.subplots()
    if series := {label: result["duplication"] for label, result in unblocked(results).items()}:
        _bars(axes, [f"{size}-grams" for size in range(1, 5)], series)
        figure.legend(frameon=False, loc="outside upper center", ncols=2)
    axes.set_ylabel("Percent that repeat")


def _bars(axes: Axes, groups: list[str], series: dict[str, Sequence[float]]) -> None:
    width = 0.8 / len(series)
    for number, (label, heights) in enumerate(series.items()):
        places = np.arange(len(groups)) + (number + 0.5) * width - 0.4
        axes.bar(places, heights, width, label=label, color=_COLOURS[number])
    axes.set_xticks(range(len(groups)), groups)
