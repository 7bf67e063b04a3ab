"""`glycue validate`, `recalibrate`, `fit` and `reproduce`."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from glycue.cli import options
from glycue.errors import InputError
from glycue.files import check_target
lazy from glycue import load_model, workbench
lazy from glycue.cli.display import show_model
lazy from glycue.cli.terminal import show_figures, show_findings
lazy from glycue.models.registry import MODEL_FILE, PROFILES, save_model
lazy from glycue.settings import load_settings
lazy from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, TEST_CYCLES
lazy from glycue.workbench.data.dataset import Dataset
lazy from glycue.workbench.papers.catalogue import SHIPPED
lazy from glycue.workbench.papers.shipping import Sources
lazy from glycue.workbench.recalibration import recalibrate_from_store
lazy from glycue.workbench.recipes.catalogue import recipe_named
lazy from glycue.workbench.reports.files import REPORT, REPORT_JSON, report_paths
lazy from glycue.workbench.results import Fitted, Recalibrated

_OF_A_TABLE = ("outcome", "diabetes", "weights", "strata", "clusters", "sites", "follow_up", "horizon", "sheet")
_OF_A_RECALIBRATION = ("intercept_only", "threshold", "predicts", "repeats", "seed")
_OF_NHANES = ("nhanes", "cycles", "cohort", "unweighted")


def validate(
    context: typer.Context,
    model: Annotated[list[str], typer.Option(metavar="ID", help="An id or a file. Repeat it to compare with others.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML report. Its JSON is written beside it.")],
    table: options.Table = None,
    threshold: Annotated[list[str] | None, typer.Option(metavar="ID=VALUE", help="In place of the site's.")] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Also judge each of its groups. Repeatable.")
    ] = None,
    config: options.Config = None,
    column: options.Columns = None,
    assume: options.Assume = None,
    everyone: options.Everyone = False,
    without: options.Without = "",
    repeats: options.Repeats = 1000,
    seed: options.Seed = 0,
    sheet: options.Sheet = None,
    outcome: options.Outcome = None,
    diabetes: options.Diabetes = None,
    weights: options.Weights = None,
    strata: options.Strata = None,
    clusters: options.Clusters = None,
    follow_up: options.FollowUp = None,
    horizon: options.Horizon = None,
    nhanes: options.Nhanes = None,
    cycles: options.Cycles = None,
    cohort: options.Cohort = None,
    unweighted: options.Unweighted = False,
) -> None:
    """Check models on patients whose outcome is known, and write a report."""

    written = _report_files(out, table, *map(Path, model))
    models = list(map(load_model, model))
    try:
        thresholds = {name: float(value) for name, value in options.pairs("--threshold", threshold).items()}
    except ValueError:
        raise InputError("--threshold takes a number, as in wells-refit=0.3.") from None
    settings = load_settings(config)
    hidden, data = options.hidden(without, settings), _dataset(context.params)
    chosen: dict[str, Any] = {"everyone": everyone, "without": hidden, "repeats": repeats, "seed": seed}
    found = workbench.validate(data, models, thresholds=thresholds, by=by or (), settings=settings, **chosen)
    found.save(out)
    show_findings([*found.findings, *found.data.columns], written)


def recalibrate(
    context: typer.Context,
    model: Annotated[str, typer.Option(metavar="ID", help="An id or a model file.")],
    out: options.ModelFile,
    table: options.Table = None,
    from_store: Annotated[
        Literal["live", "silent", "population"] | None,
        typer.Option(help="In place of a table, these outcomes in the service's store."),
    ] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="Of those. Default: as the monitor.")
    ] = None,
    config: options.Config = None,
    intercept_only: Annotated[bool, typer.Option("--intercept-only", help="Keep the slope at 1.")] = False,
    add: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also fit earlier_hba1c, earlier_hba1c_years or mean_glucose. Repeatable."),
    ] = None,
    model_id: options.NewId = None,
    threshold: Annotated[float | None, typer.Option(metavar="RISK", help="Default: the site's.")] = None,
    predicts: options.Predicts = None,
    report: options.Report = None,
    column: options.Columns = None,
    assume: options.Assume = None,
    everyone: options.Everyone = False,
    repeats: options.Repeats = 1000,
    seed: options.Seed = 0,
    sheet: options.Sheet = None,
    outcome: options.Outcome = None,
    weights: options.Weights = None,
    strata: options.Strata = None,
    clusters: options.Clusters = None,
    follow_up: options.FollowUp = None,
    horizon: options.Horizon = None,
    nhanes: options.Nhanes = None,
    cycles: options.Cycles = None,
    cohort: options.Cohort = None,
    unweighted: options.Unweighted = False,
) -> None:
    """Fit a model's intercept and slope to your patients, and write a new model file."""

    written, parent = _model_files(out, report, table, Path(model)), load_model(model)
    settings, chosen = load_settings(config), {name: context.params[name] for name in _OF_A_RECALIBRATION}
    chosen |= {"id": model_id, "add": [name.strip() for names in add or () for name in names.split(",")]}
    if not from_store:
        _refuse(context.params, ["since"], "anything but --from-store")
        data = _dataset(context.params)
        return _save(workbench.recalibrate(data, parent, everyone=everyone, settings=settings, **chosen), written)
    if table:
        raise InputError("Give a table or --from-store, not both.")
    _refuse(context.params, [*_OF_A_TABLE, *_OF_NHANES, "column", "assume", "everyone"], "--from-store")

    return _save(recalibrate_from_store(settings, parent, from_store, since and since.date(), **chosen), written)


def fit(
    context: typer.Context,
    method: Annotated[str, typer.Argument(help="stepdown, lasso, splines or a paper's recipe; or a built-in refit.")],
    out: options.ModelFile,
    table: options.Table = None,
    predictors: Annotated[str | None, typer.Option(metavar="LIST", help="Default: all that the data has.")] = None,
    among: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Fit for one group, such as race=asian. Repeatable.")
    ] = None,
    option: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Of a recipe. Repeatable.")] = None,
    check: Annotated[
        Literal["bootstrap", "splits"] | None, typer.Option(help="Against overfitting. Default: bootstrap.")
    ] = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="Bootstrap samples, or splits.")] = None,
    model_id: options.NewId = None,
    threshold: Annotated[float | None, typer.Option(metavar="RISK", help="Default: Youden's cut-off.")] = None,
    predicts: options.Predicts = None,
    report: options.Report = None,
    column: options.Columns = None,
    assume: options.Assume = None,
    seed: options.Seed = 0,
    sheet: options.Sheet = None,
    outcome: options.Outcome = None,
    weights: options.Weights = None,
    strata: options.Strata = None,
    clusters: options.Clusters = None,
    follow_up: options.FollowUp = None,
    horizon: options.Horizon = None,
    nhanes: options.Nhanes = None,
    cycles: options.Cycles = None,
    cohort: options.Cohort = None,
    unweighted: options.Unweighted = False,
    sites: options.Sites = None,
    chinese_cohort: options.ChineseCohort = None,
) -> None:
    """Fit a new model to your patients. A built-in refit's id, with no table, rebuilds it."""

    if method in ("routine-ehr", "routine-ehr-diabetes") and table:
        raise InputError(f"{method} needs NHANES's glucose tests. For your own patients, recalibrate it.")
    if method in SHIPPED and not table:
        allowed = {"method", "out", "nhanes", "chinese_cohort"}
        _refuse(context.params, context.params.keys() - allowed, f"rebuilding {method}")
        check_target(out, MODEL_FILE, chinese_cohort)
        workbench.save_model(model := SHIPPED[method](Sources(nhanes, chinese_cohort)), out)
        show_model(model)
        return
    _refuse(context.params, ["chinese_cohort"], "anything but rebuilding a built-in refit")
    recipe, written = recipe_named(method), _model_files(out, report, table)
    if table or recipe.is_regression:
        data = _dataset(context.params, DEVELOPMENT_CYCLES)
    elif recipe.cohort:
        # Only the last cycle measured hips.
        usual_cycles = TEST_CYCLES if "whr" in recipe.candidates else DEVELOPMENT_CYCLES
        data = _dataset(context.params, usual_cycles, recipe.cohort).unweighted()
    else:
        raise InputError(f"{method} needs a table of people who were followed over time, which NHANES is not.")
    found = workbench.fit(
        data,
        method,
        predictors=options.items(predictors or ""),
        among=options.pairs("--among", among),
        options=options.pairs("--option", option),
        check=check,
        id=model_id,
        threshold=threshold,
        predicts=predicts,
        repeats=repeats,
        seed=seed,
    )
    _save(found, written)


def reproduce(
    paper: Annotated[
        str,
        typer.Argument(help="hong-kong, beijing, guangzhou, kuwait, casacchia, routine-ehr or routine-ehr-diabetes."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder for the reports and models.")],
    nhanes: options.Nhanes = None,
    chinese_cohort: options.ChineseCohort = None,
) -> None:
    """Run a paper's analysis again: rebuild its models, and print our figures beside its own."""
    from glycue.workbench.papers.catalogue import reproduce

    show_figures(reproduce(paper, Sources(nhanes, chinese_cohort), out), out)


def _dataset(given: dict[str, Any], usual_cycles: Sequence[str] = (), usual_cohort: str = "screening") -> Dataset:

    assume = options.pairs("--assume", given["assume"])
    if given["table"]:
        _refuse(given, _OF_NHANES, "a table")
        if Path(given["table"]).is_dir():
            raise InputError(
                f"{given['table']} is a folder. For NHANES, give it as --nhanes {given['table']}. "
                "For long tables, first run: glycue screen FOLDER --validation-table"
            )
        columns = options.matches(given["column"])
        return workbench.read_dataset(
            given["table"], assume=assume, columns=columns, **{name: given.get(name) for name in _OF_A_TABLE}
        )
    if not (given["nhanes"] or given["cycles"]):
        raise InputError(
            "Give a table; or, for NHANES, a folder with --nhanes or the cycles to download with --cycles."
        )
    _refuse(given, [*_OF_A_TABLE, "column"], "NHANES")
    cycles, cohort = options.items(given["cycles"] or "") or usual_cycles, given["cohort"] or usual_cohort
    return workbench.nhanes_dataset(
        given["nhanes"], cycles, cohort=cohort, weighted=not given["unweighted"], assume=assume
    )


def _refuse(given: dict[str, Any], names: Any, purpose: str) -> None:
    if used := sorted(name for name in names if given.get(name)):
        raise InputError(f"--{used[0].removeprefix('model_').replace('_', '-')} does not apply to {purpose}.")


def _report_files(report: Path, *sources: Path | None) -> list[Path]:

    for path, kind in zip(paths := report_paths(report), (REPORT, REPORT_JSON), strict=True):
        check_target(path, kind, *sources)
    return list(paths)


def _model_files(out: Path, report: Path | None, *sources: Path | None) -> list[Path]:
    """The checked paths of the model file, the report and its JSON."""

    if out.suffix.lower() != ".json":
        raise InputError(f"{out}: a model file's name must end in .json.")
    check_target(out, MODEL_FILE, *sources)
    reports = _report_files(report or out.with_name(f"{out.stem}-report.html"), *sources)
    if out.resolve() == reports[1].resolve():
        raise InputError(f"The report's JSON would overwrite {out}. Give the report another name.")
    return [out, *reports]


def _save(found: Recalibrated | Fitted, written: list[Path]) -> None:

    save_model(found.model, written[0])
    found.save(written[1])
    setting = f"To serve it, with the usual fallback: GLYCUE_MODELS={written[0]},{PROFILES['us'][-1]}"
    wording = f'Its cards would say "47% risk of {found.model.card.predicts}"; --predicts changes that.'
    # Listed first under `models`, a model of diabetes alone would end the screening for prediabetes.
    screens = found.model.gives_cards and not found.model.diabetes_alone
    show_findings([*found.findings, *found.data.columns], written, (wording, setting) if screens else ())
