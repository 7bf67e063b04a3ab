"""Two models, and a diagnosis that says which of them a patient gets."""

import numpy as np

from glycue.models.complete import OnCompleteRows
from glycue.models.instances import Neighbours, SupportVectors
from glycue.models.logistic import Logistic
from glycue.models.network import Network
from glycue.models.protocol import Column, Columns, Details, details_of
from glycue.models.strict import require
from glycue.predictors.catalogue import FLAGS

Stage = Logistic | Network | Neighbours | SupportVectors


class Routed(OnCompleteRows, tag="routed", frozen=True):
    by: str
    no: Stage
    yes: Stage

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.by in FLAGS, f"{self.by} is not a yes-or-no predictor")
        self._check_inputs([self.by, *self.no.inputs, *self.yes.inputs])

    def _risk(self, columns: Columns) -> Column:
        return np.where(columns[self.by], self.yes.risk(columns), self.no.risk(columns))

    def details(self, columns: Columns) -> Details:
        no, yes = details_of(self.no, columns), details_of(self.yes, columns)
        return {name: np.where(columns[self.by], yes[name], no[name]) for name in no if name in yes}
