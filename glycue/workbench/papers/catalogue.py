"""What `glycue reproduce` runs, and how each built-in refit is rebuilt."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from glycue.errors import InputError
from glycue.models.model import Model
from glycue.workbench.papers import beijing, casacchia, guangzhou, hong_kong, kuwait, routine_ehr, routine_ehr_diabetes
from glycue.workbench.papers.shipping import Sources
from glycue.workbench.recipes.casacchia import FORMS
from glycue.workbench.results import Figure

__all__ = ["SHIPPED", "Sources", "reproduce"]

_PAPERS = {
    "hong-kong": hong_kong.report,
    "beijing": beijing.report,
    "guangzhou": guangzhou.report,
    "kuwait": kuwait.report,
    "casacchia": casacchia.report,
    routine_ehr.ID: routine_ehr.report,
    routine_ehr_diabetes.ID: routine_ehr_diabetes.report,
}

SHIPPED: dict[str, Callable[[Sources], Model]] = {
    **{paper.ID: paper.rebuild for paper in (routine_ehr, routine_ehr_diabetes, hong_kong, beijing, guangzhou)},
    **{model_id: partial(casacchia.rebuild, model_id) for model_id in FORMS},
    **{model_id: partial(kuwait.rebuild, model_id) for model_id in kuwait.IDS},
}


def reproduce(paper: str, sources: Sources, out: Path) -> list[Figure]:
    """Run a paper's analysis again, and write its reports and models to the folder `out`."""
    if paper not in _PAPERS:
        raise InputError(f"{paper} is not one of: {', '.join(_PAPERS)}.")
    out.mkdir(parents=True, exist_ok=True)
    return _PAPERS[paper](sources, out)
