"""The groups into which `--by` divides a run's patients."""

from collections.abc import Collection, Iterable

from glycue.errors import InputError
from glycue.population.assessing import OWN_COLUMNS

FROM_THE_CHART = ("age", "sex", "race")
"""Every source has these, as the model saw them."""


def from_the_source(by: Iterable[str]) -> tuple[str, ...]:
    """The columns of `--by` that a source fills in `SourcePatient.groups`."""
    return tuple(name for name in dict.fromkeys(by) if name not in FROM_THE_CHART)


def check_groups(by: Iterable[str], offered: Collection[str]) -> None:
    """Refuses a column that the source does not offer, or whose name is that of one of Glycue's own."""
    for name in from_the_source(by):
        if name not in offered:
            possible = ", ".join(
                [*FROM_THE_CHART, *(own for own in from_the_source(offered) if own not in OWN_COLUMNS)]
            )
            raise InputError(f"These patients have no {name!r} for --by. Choose from: {possible}.")
        if name in OWN_COLUMNS:
            raise InputError(f"Glycue writes a column {name!r} of its own. Rename the patients' column to use --by.")
