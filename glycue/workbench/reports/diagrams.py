"""The charts that are particular to one method, each as the address of an SVG image."""

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
from glycue.workbench.reports.plots import COLORS, GREY, STYLE, as_image
from glycue.workbench.sections import Dependence, Drawing


def _label(name: str) -> str:
    return PREDICTORS[name].label + (f" ({MEASURES[name].unit})" if name in MEASURES else "")


def dependence(chart: Dependence) -> str:
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.6, 3.4), layout="constrained")
        axes = figure.add_subplot(xlabel=_label(chart.input), ylabel="SHAP value (log-odds)")
        axes.axhline(0, color=GREY, linewidth=0.8)
        low, high = np.quantile(chart.shades, (0.05, 0.95))
        dots = axes.scatter(chart.values, chart.effects, 9, chart.shades, vmin=low, vmax=high, linewidths=0)
        figure.colorbar(dots, label=_label(chart.shaded_by))
        if chart.input not in MEASURES:
            levels = CHOICES[chart.input].levels if chart.input in CHOICES else ("no", "yes")
            axes.set_xticks(range(len(levels)), levels)
            axes.set_xlim(-0.5, len(levels) - 0.5)
        return as_image(figure)


def network(chart: Drawing) -> str:
    """On a ring, where no arc passes through a third node."""
    outcome = chart.nodes[-1]
    fills = {arc.parent: "#cfe6f5" for arc in chart.arcs if arc.child == outcome} | {outcome: "#fbd9b5"}
    angles = np.pi * (1.5 - 2 * np.arange(1, len(chart.nodes) + 1) / len(chart.nodes))
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8.4, 6.6))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.25, 1.25), ylim=(-1.1, 1.1))
        axes.set_axis_off()
        texts = {}
        for name, angle in zip(chart.nodes, angles, strict=True):
            box = {"boxstyle": "round,pad=0.45", "facecolor": fills.get(name, "#f2f4f6"), "edgecolor": GREY}
            texts[name] = axes.text(np.cos(angle), np.sin(angle), name, ha="center", va="center", bbox=box)
        for arc in chart.arcs:
            start, end = texts[arc.parent], texts[arc.child]
            arrow = FancyArrowPatch(
                start.get_position(),
                end.get_position(),
                arrowstyle="-|>",
                mutation_scale=14,
                patchA=start.get_bbox_patch(),
                patchB=end.get_bbox_patch(),
                color=COLORS[1] if arc.child == outcome else "#56616b",
                linewidth=0.4 + 1.2 * arc.strength**3,
                linestyle="--" if arc.inverse else "-",
                zorder=4,
            )
            axes.add_patch(arrow)
        return as_image(figure)
