"""The charts of a report, each as the address of an SVG image."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from functools import wraps
from io import BytesIO
from typing import Any, Concatenate, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import PercentFormatter

from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
from glycue.workbench.performance import Curve, Performance
from glycue.workbench.reports.sections import Dependence, Drawing

P = ParamSpec("P")
Lines = Mapping[str, Performance]

# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_GREY = "#8a939b"
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "font.size": 9.5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "glycue",
}


def _as_image(figure: Figure) -> str:
    figure.savefig(svg := BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


def _chart(
    x: str, y: str, legend: str = "upper left"
) -> Callable[[Callable[Concatenate[Axes, P], None]], Callable[P, str]]:
    """A decorator that gives a drawing its axes. Both are shares, from 0 to 100% unless it says otherwise."""

    def decorate(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
        @wraps(draw)
        def image(*args: P.args, **kwargs: P.kwargs) -> str:
            with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
                figure = Figure(figsize=(4.6, 3.9))
                axes = figure.add_axes((0.18, 0.13, 0.77, 0.84), xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1))
                for axis in (axes.xaxis, axes.yaxis):
                    axis.set_major_formatter(PercentFormatter(1))
                draw(axes, *args, **kwargs)
                if axes.get_legend_handles_labels()[0]:
                    axes.legend(loc=legend)  # type: ignore[call-overload]
                return _as_image(figure)

        return image

    return decorate


def _diagonal(axes: Axes) -> None:
    axes.plot((0, 1), (0, 1), color=_GREY, linewidth=0.8, linestyle=":")


def _style(place: int) -> dict[str, Any]:
    """A model's colour and line, which are the same in every chart, even where others are absent."""
    return {"color": _COLORS[place % len(_COLORS)], "linestyle": "--" if place >= len(_COLORS) else "-"}


@_chart("Non-cases tested (1 - specificity)", "Cases found (sensitivity)", "lower right")
def roc(axes: Axes, lines: Lines) -> None:
    _diagonal(axes)
    for place, (label, found) in enumerate(lines.items()):
        curve = found.curves["roc"]
        axes.plot(1 - np.array(curve["specificity"]), curve["sensitivity"], label=label, **_style(place))


@_chart("Cases found (sensitivity)", "Tests that find a case (PPV)", "upper right")
def precision_recall(axes: Axes, lines: Lines) -> None:
    for place, (label, found) in enumerate(lines.items()):
        curve = found.curves["precision_recall"]
        points = [*curve["sensitivity"], 0], [*curve["ppv"], curve["ppv"][-1]]
        axes.plot(*points, drawstyle="steps-post", label=label, **_style(place))


@_chart("Predicted risk", "Observed")
def calibration(axes: Axes, lines: Lines) -> None:
    _diagonal(axes)
    for place, (label, found) in enumerate(lines.items()):
        if not found.hosmer_lemeshow:
            continue
        curve, color = found.curves["calibration"], _style(place)["color"]
        axes.plot(curve["risk"], curve["observed"], label=label, **_style(place))
        axes.fill_between(curve["risk"], curve["low"], curve["high"], color=color, alpha=0.1, linewidth=0)
        tenths = found.hosmer_lemeshow.groups
        axes.scatter([tenth.predicted for tenth in tenths], [tenth.observed for tenth in tenths], 12, color)


@_chart("Risk at which a test is worth doing", "Net benefit (cases per person)", "upper right")
def decision(axes: Axes, lines: Lines, same_people: bool) -> None:
    curves = [found.curves["decision"] for found in lines.values()]
    for place, (label, curve) in enumerate(zip(lines, curves, strict=True)):
        axes.plot(curve["risk"], curve["net_benefit"], label=label, **_style(place))
    if same_people:
        axes.plot(curves[0]["risk"], curves[0]["of_testing_all"], color=_GREY, linestyle="--", label="test everyone")
    axes.axhline(0, color=_GREY, linewidth=0.8)
    top = 1.1 * max(0.01, *(max(curve["of_testing_all"]) for curve in curves))
    axes.set(xlim=(0, curves[0]["risk"][-1]), ylim=(-0.15 * top, top))


@_chart("Predicted risk", "Observed")
def corrected_calibration(axes: Axes, curve: Curve) -> None:
    _diagonal(axes)
    for place, name in enumerate(("corrected", "apparent")):
        axes.plot(curve["risk"], curve[name], label=name, **_style(place))


@_chart("Risk from the model", "Risk from the refits (95% range)")
def prediction_instability(axes: Axes, people: Curve) -> None:
    _diagonal(axes)
    axes.vlines(people["risk"], people["low"], people["high"], _COLORS[0], alpha=0.35, linewidth=1)


@_chart("Risk from the model", "Mean absolute difference in the refits")
def error_instability(axes: Axes, people: Curve) -> None:
    axes.scatter(people["risk"], people["error"], 6, _COLORS[0], alpha=0.5)
    axes.set_ylim(0, max(0.05, 1.1 * max(people["error"])))


@_chart("Predicted risk", "Observed")
def calibration_instability(axes: Axes, curve: Curve, refits: list[list[float]]) -> None:
    _diagonal(axes)
    axes.plot(curve["risk"], np.transpose(refits), color=_GREY, linestyle="-", alpha=0.2, linewidth=0.7)
    axes.plot(curve["risk"], curve["apparent"], label="the model", **_style(0))


def _label(name: str) -> str:
    return PREDICTORS[name].label + (f" ({MEASURES[name].unit})" if name in MEASURES else "")


def dependence(chart: Dependence) -> str:
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.6, 3.4), layout="constrained")
        axes = figure.add_subplot(xlabel=_label(chart.input), ylabel="SHAP value (log-odds)")
        axes.axhline(0, color=_GREY, linewidth=0.8)
        low, high = np.quantile(chart.shades, (0.05, 0.95))
        dots = axes.scatter(chart.values, chart.effects, 9, chart.shades, vmin=low, vmax=high, linewidths=0)
        figure.colorbar(dots, label=_label(chart.shaded_by))
        if chart.input not in MEASURES:
            levels = CHOICES[chart.input].levels if chart.input in CHOICES else ("no", "yes")
            axes.set_xticks(range(len(levels)), levels)
            axes.set_xlim(-0.5, len(levels) - 0.5)
        return _as_image(figure)


def network(chart: Drawing) -> str:
    """A network drawn on a ring, where no arc passes through a third node."""
    outcome = chart.nodes[-1]
    fills = {arc.parent: "#cfe6f5" for arc in chart.arcs if arc.child == outcome} | {outcome: "#fbd9b5"}
    angles = np.pi * (1.5 - 2 * np.arange(1, len(chart.nodes) + 1) / len(chart.nodes))
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8.4, 6.6))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.25, 1.25), ylim=(-1.1, 1.1))
        axes.set_axis_off()
        texts = {}
        for name, angle in zip(chart.nodes, angles, strict=True):
            box = {"boxstyle": "round,pad=0.45", "facecolor": fills.get(name, "#f2f4f6"), "edgecolor": _GREY}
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
                color=_COLORS[1] if arc.child == outcome else "#56616b",
                linewidth=0.4 + 1.2 * arc.strength**3,
                linestyle="--" if arc.inverse else "-",
                zorder=4,
            )
            axes.add_patch(arrow)
        return _as_image(figure)
