"""The files that the workbench's commands write."""

from pathlib import Path
from typing import TYPE_CHECKING

from glycue.errors import InputError
from glycue.files import check_target

if TYPE_CHECKING:
    from glycue.workbench.results import Fitted, Recalibrated, Refitted


def report_files(report: Path, *sources: Path | None) -> list[Path]:
    from glycue.workbench.reports.files import report_paths

    for path in (paths := report_paths(report)):
        check_target(path, *sources)
    return list(paths)


def model_files(out: Path, report: Path | None, *sources: Path | None) -> list[Path]:
    """The model file, the report and its JSON."""
    if out.suffix.lower() != ".json":
        raise InputError(f"{out}: a model file's name must end in .json.")
    check_target(out, *sources)
    reports = report_files(report or out.with_name(f"{out.stem}-report.html"), *sources)
    if out.resolve() == reports[1].resolve():
        raise InputError(f"The report's JSON would overwrite {out}. Give the report another name.")
    return [out, *reports]


def save(found: "Recalibrated | Fitted | Refitted", written: list[Path]) -> None:
    from glycue.cli.terminal import show_findings
    from glycue.models.registry import PROFILES, save_model

    save_model(found.model, written[0])
    found.save(written[1])
    setting = f"To serve it, with the usual fallback: GLYCUE_MODELS={written[0]},{PROFILES['us'][-1]}"
    wording = f'Its cards would say "47% risk of {found.model.card.predicts}"; --predicts changes that.'
    show_findings(found.findings, written, (wording, setting) if found.model.gives_cards else ())
