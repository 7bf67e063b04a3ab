"""Assessments, cards and model cards in a terminal."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Group
from rich.markdown import Markdown
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from glycue.cards.card import Card
from glycue.cards.detail import gaps, printable, value_lines
from glycue.cli.terminal import console, section
from glycue.models.model import Model
from glycue.models.recalibration import Recalibration
from glycue.models.registry import PROFILES
from glycue.predictors.catalogue import MEASURES
from glycue.screening.assessment import Assessment, sentence_case

_SOURCES_NAMED = 3
_USES = {True: "It informs a clinician's choice to test.", False: "It is for tables, and gives no card."}
_ORIGINS = {
    "published": "The authors' own, as published.",
    "refit": "A refit by Glycue.",
    "own": "Glycue's own model.",
    "recalibrated": "Another model's, recalibrated.",
}
_GUIDANCE = (
    f"Most sites need only the default, {PROFILES['us'][0]}. It works from whatever the chart holds.",
    "routine-ehr-diabetes runs beside it, and says when diabetes itself is likely.",
    *(
        f'With profile = "{profile}" in the settings, each patient gets one of {", ".join(ids)}.'
        for profile, ids in PROFILES.items()
        if profile != "us"
    ),
    "A refit is a paper's method fitted on other people, not the authors' model. "
    "A comparator is a published rule or score to judge a model against.",
    "`glycue models ID` describes one model, and `glycue validate` checks it on your own patients.",
)


def show_card(card: Card) -> None:
    buttons = [Text(f"\n[ {suggestion['label']} ]", "bold") for suggestion in card.get("suggestions", ())]
    body = Group(Text(f"{card['summary']}\n", "bold"), Markdown(card["detail"]), *buttons)
    color = {"critical": "red", "warning": "yellow"}.get(card["indicator"], "blue")
    console().print(
        Panel(
            body,
            title=f"{card['source']['label']}: {card['indicator']}",
            title_align="left",
            border_style=color,
        )
    )


def show_assessment(assessment: Assessment) -> None:
    heading = f"Patient {printable(assessment.patient)} as of {assessment.as_of}: {assessment.decision}\n"
    console().print(heading, style="bold")
    for card in assessment.cards:
        show_card(card)
    if not assessment.cards:
        section(
            "Why there is no card",
            [*assessment.reasons, *(f"{title}: {text}." for title, text in gaps(assessment))],
        )
    # A false flag has no source: nothing was found.
    section("Predictors", value_lines([known for known in assessment.predictors.values() if known.source]))
    sources_by_reason = defaultdict(list)
    for ignored in assessment.ignored:
        sources_by_reason[ignored.why].append(ignored.source)
    section("Ignored", (f"{why}: {_some(sources)}" for why, sources in sources_by_reason.items()))


def show_record(found: Mapping[str, Any]) -> None:
    """Prints an assessment from the store."""
    section(f"Patient {found['patient']} on {found['day']}: {found['decision']}", filter(None, [found["summary"]]))
    facts = [f"{found['hook']} from {found['caller']} at {found['at']:%Y-%m-%d %H:%M:%S} UTC; Glycue {found['glycue']}"]
    facts += [f"Model {found['model']}, SHA-256 {found['model_sha256']}"] * bool(found["model"])
    facts += [f"Card: {found['display']}" + f"; {found['answer']} on {found['answered_on']}" * bool(found["answer"])]
    section("The call", facts)
    section("Why", found["reasons"])
    known = {
        name: each for name, each in found["predictors"].items() if each["source"] or name in found["contributions"]
    }
    section("Predictors", (_stored(name, each, found["contributions"].get(name)) for name, each in known.items()))
    section("Not known", [*found["missing"], *(f"{source}: {why}" for source, why in found["unread"].items())])
    section("Not fetched, since it could not change the answer", found.get("skipped", []))


def _stored(name: str, known: Mapping[str, Any], contribution: float | None) -> str:
    value = f"{known['value']:.4g}" if isinstance(known["value"], float) else str(known["value"]).lower()
    remarks = [known.get("date"), *known["source"], "" if contribution is None else f"{contribution:+.2f} in log-odds"]
    return f"{name}: {value} {known.get('unit', '')}".strip() + f" ({'; '.join(filter(None, remarks))})"


def _some(sources: list[str]) -> str:
    more = len(sources) - _SOURCES_NAMED
    return ", ".join(sources[:_SOURCES_NAMED]) + (f" and {more} more" if more > 0 else "")


def show_models(models: Iterable[Model]) -> None:
    """Says which model to use, then lists them under what they predict, with the comparators last."""
    section("Which model to use", _GUIDANCE)
    groups: defaultdict[str, list[Model]] = defaultdict(list)
    for model in sorted(models, key=lambda model: (model.is_comparator, not model.gives_cards, not _profiles(model))):
        groups["comparators" if model.is_comparator else f"risk of {model.card.predicts}"].append(model)
    for heading in sorted(groups, key=lambda heading: all(model.id not in PROFILES["us"] for model in groups[heading])):
        section(sentence_case(heading), map(_in_brief, groups[heading]))


def _profiles(model: Model) -> list[str]:
    return [profile for profile, ids in PROFILES.items() if model.id in ids]


def _in_brief(model: Model) -> str:
    what = model.card.predicts if model.is_comparator else model.card.origin
    profiles = f"; in {', '.join(_profiles(model))}" * bool(_profiles(model))
    return f"{model.id}: {what}; threshold {model.show(model.threshold)}{profiles}"


def show_model(model: Model) -> None:
    card = model.card
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    rows = [
        (model.id, card.name),
        ("Parameters", _ORIGINS[card.origin]),
        *(("Lineage" * (index == 0), _step(step)) for index, step in enumerate(model.lineage)),
        ("Outcome", card.outcome),
        ("Population", f"{model.population.describe()}."),
        ("Inputs", ", ".join(_input(name, model) for name in model.estimator.inputs)),
        ("Method", card.method),
        ("Development", card.development),
        ("Validation", card.validation),
        ("Threshold", f"{model.show(model.threshold)}. {card.threshold}"),
        *(("Limits" * (index == 0), f"- {limit}") for index, limit in enumerate(card.limits)),
        ("Source", card.citation),
        (
            "Use",
            f"{_USES[model.gives_cards]} It does not diagnose, and is not a certified device.",
        ),
    ]
    for heading, text in rows:
        table.add_row(heading, printable(text))
    console().print(table)


def _step(step: Recalibration) -> str:
    return (
        f"{step.intercept:.4g} + {step.slope:.4g} × the log-odds of {step.parent}, fitted on {step.people:,} people "
        f"of {step.data}{', weighted' * step.weighted}; the outcome was {step.outcome}."
    ) + (f" The {step.added.people:,} with {' or '.join(step.inputs)} have a fit of their own." if step.added else "")


def _input(name: str, model: Model) -> str:
    remarks = [MEASURES[name].unit] if name in MEASURES else []
    remarks += [] if name in model.estimator.required or model.is_comparator else ["optional"]
    return name + (f" ({', '.join(remarks)})" if remarks else "")
