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
from matplotlib.ticker import PercentFormatter

from glycue.workbench.performance import Performance
from glycue.workbench.results import Fitted

P = ParamSpec("P")
Lines = Mapping[str, Performance]

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
GREY = "#8a939b"
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "font.size": 9.5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "glycue",
}


def as_image(figure: Figure) -> str:
    figure.savefig(svg := BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


def _chart(
    x: str, y: str, legend: str = "upper left"
) -> Callable[[Callable[Concatenate[Axes, P], None]], Callable[P, str]]:
    """Both axes are shares, from 0 to 100% unless the drawing says otherwise."""

    def decorate(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
        @wraps(draw)
        def image(*args: P.args, **kwargs: P.kwargs) -> str:
            with mpl.rc_context(STYLE):  # type: ignore[arg-type]
                figure = Figure(figsize=(4.6, 3.9))
                axes = figure.add_axes((0.18, 0.13, 0.77, 0.84), xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1))
                for axis in (axes.xaxis, axes.yaxis):
                    axis.set_major_formatter(PercentFormatter(1))
                draw(axes, *args, **kwargs)
                if axes.get_legend_handles_labels()[0]:
                    axes.legend(loc=legend)  # type: ignore[call-overload]
                return as_image(figure)

        return image

    return decorate


def _diagonal(axes: Axes) -> None:
    axes.plot((0, 1), (0, 1), color=GREY, linewidth=0.8, linestyle=":")


def _style(place: int) -> dict[str, Any]:
    """A model looks the same in every chart, even where others are absent."""
    return {"color": COLORS[place % len(COLORS)], "linestyle": "--" if place >= len(COLORS) else "-"}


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
        axes.plot(curves[0]["risk"], curves[0]["of_testing_all"], color=GREY, linestyle="--", label="test everyone")
    axes.axhline(0, color=GREY, linewidth=0.8)
    top = 1.1 * max(0.01, *(max(curve["of_testing_all"]) for curve in curves))
    axes.set(xlim=(0, curves[0]["risk"][-1]), ylim=(-0.15 * top, top))


@_chart("Predicted risk", "Observed")
def corrected_calibration(axes: Axes, found: Fitted) -> None:
    _diagonal(axes)
    for place, name in enumerate(("corrected", "apparent")):
        axes.plot(found.calibration["risk"], found.calibration[name], label=name, **_style(place))


@_chart("Risk from the model", "Risk from the refits (95% range)")
def prediction_instability(axes: Axes, found: Fitted) -> None:
    people = found.instability.people
    _diagonal(axes)
    axes.vlines(people["risk"], people["low"], people["high"], COLORS[0], alpha=0.35, linewidth=1)


@_chart("Risk from the model", "Mean absolute difference in the refits")
def error_instability(axes: Axes, found: Fitted) -> None:
    people = found.instability.people
    axes.scatter(people["risk"], people["error"], 6, COLORS[0], alpha=0.5)
    axes.set_ylim(0, max(0.05, 1.1 * max(people["error"])))


@_chart("Predicted risk", "Observed")
def calibration_instability(axes: Axes, found: Fitted) -> None:
    _diagonal(axes)
    risks = found.calibration["risk"]
    axes.plot(risks, np.transpose(found.instability.calibration), color=GREY, linestyle="-", alpha=0.2, linewidth=0.7)
    axes.plot(risks, found.calibration["apparent"], label="the model", **_style(0))
