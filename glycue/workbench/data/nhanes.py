"""CDC's NHANES files, 2005 to March 2020, as a table of Glycue's predictors."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from glycue.errors import InputError
from glycue.predictors.catalogue import MEASURES
from glycue.workbench.data import nhanes_interview
from glycue.workbench.data.nhanes_files import NhanesFiles
from glycue.workbench.data.nhanes_interview import BORDERLINE, YES


class Cycle(NamedTuple):
    file_name: str
    years: float = 2


CYCLES = {
    "2005-2006": Cycle("{}_D"),
    "2007-2008": Cycle("{}_E"),
    "2009-2010": Cycle("{}_F"),
    "2011-2012": Cycle("{}_G"),
    "2013-2014": Cycle("{}_H"),
    "2015-2016": Cycle("{}_I"),
    "2017-2020": Cycle("P_{}", 3.2),
}
TOP_AGE = 80
"""NHANES records everyone older as this age (85 in 2005-2006)."""

_TABLES = ("DEMO", "BMX", "GHB", "GLU", "BIOPRO", "TCHOL", "HDL", "CBC", *nhanes_interview.TABLES)
_DRUG_DICTIONARY = ("RXQ_DRUG", "1988")
_AS_MEASURED = {
    "age": "RIDAGEYR",
    "bmi": "BMXBMI",
    "weight": "BMXWT",
    "height": "BMXHT",
    "waist": "BMXWAIST",
    "hba1c": "LBXGH",
    # The chemistry panel's glucose, fasting or not. LBXGLU is another assay, and runs 4 to 8 mg/dL higher.
    "glucose": "LBXSGL",
    # CDC advises these over the panel's cholesterol.
    "total_cholesterol": "LBXTC",
    "hdl": "LBDHDD",
    # The panel's, since only those who fasted have the better assay.
    "triglycerides": "LBXSTR",
    "alt": "LBXSATSI",
    "hemoglobin": "LBXHGB",
    "mcv": "LBXMCVSI",
    "mch": "LBXMCHSI",
    "wbc": "LBXWBCSI",
    "lymphocytes": "LBDLYMNO",
}
_RACES = {1: "hispanic", 2: "hispanic", 3: "white", 4: "black", 6: "asian", 7: "other"}
# Classes of the drug dictionary, at its second and third levels.
_ANTIDIABETIC, _GLUCOCORTICOID = 99, 301


def load_nhanes(folder: Path | None, cycles: Iterable[str]) -> pd.DataFrame:
    """One row for each adult examined, indexed by SEQN. Weights are scaled for pooling these cycles."""
    try:
        years = {cycle: CYCLES[cycle].years for cycle in cycles}
    except KeyError as cycle:
        raise InputError(f"{cycle} is not one of the NHANES cycles: {', '.join(CYCLES)}.") from None
    files = NhanesFiles(folder)
    try:
        drugs = files.read(*_DRUG_DICTIONARY)
        return pd.concat([_cycle(files, cycle, drugs, span / sum(years.values())) for cycle, span in years.items()])
    except KeyError as variable:
        raise InputError(
            f"The NHANES files lack the variable {variable}: one of them is not the table that it is named for."
        ) from None


def _cycle(files: NhanesFiles, cycle: str, drugs: pd.DataFrame, share: float) -> pd.DataFrame:
    def read(table: str) -> pd.DataFrame:
        return files.read(CYCLES[cycle].file_name.format(table), cycle[:4])

    latest = cycle == "2017-2020"
    tables = (*_TABLES, *(["BPXO"] if latest else ["BPX", "OGTT"]))
    raw = pd.concat([read(table).set_index("SEQN") for table in tables], axis=1)
    raw = raw.loc[:, ~raw.columns.duplicated()]
    weight, fasting_weight = ("WTMECPRP", "WTSAFPRP") if latest else ("WTMEC2YR", "WTSAF2YR")
    raw = raw[(raw["RIDAGEYR"] >= 18) & (raw[weight] > 0)]

    people = nhanes_interview.answers(raw, cycle).assign(**{name: raw[code] for name, code in _AS_MEASURED.items()})
    people["age"] = people["age"].clip(upper=TOP_AGE)
    people["sex"] = raw["RIAGENDR"].map({1: "male", 2: "female"})
    # Before 2011 one code covers Asian and other people, whose race is therefore unknown.
    people["race"] = raw.get("RIDRETH3", raw["RIDRETH1"]).map(_RACES)
    people[["sbp", "dbp"]] = raw[["BPXOSY1", "BPXODI1"] if latest else ["BPXSY1", "BPXDI1"]]
    if latest:
        people["hip"] = raw["BMXHIP"]
    # Some people with a fasting glucose did not fast. Their weight is zero.
    # Without the panel's glucose it would stand in for that, as it does in any table.
    people["fasting_glucose"] = raw["LBXGLU"].where((raw[fasting_weight] > 0) & people["glucose"].notna())
    people["two_hour_glucose"] = float("nan") if latest else raw["LBXGLT"]
    people["creatinine"] = _creatinine(raw["LBXSCR"], cycle)
    for measure in people.columns.intersection(list(MEASURES)):
        people[measure] = people[measure].where(MEASURES[measure].is_plausible(people[measure]))

    prescriptions = read("RXQ_RX")
    people["steroids"] = people.index.isin(_takers(prescriptions, drugs[drugs["RXDDCI1C"] == _GLUCOCORTICOID]))
    people["treated"] = people.index.isin(_takers(prescriptions, drugs[drugs["RXDDCI1B"] == _ANTIDIABETIC]))
    people["treated"] |= raw["DIQ050"] == YES
    people["pregnant"] = raw["RIDEXPRG"] == YES
    people["told"] = raw["DIQ010"].isin((YES, BORDERLINE)) | (raw["DIQ160"] == YES)
    people["exam_weight"] = raw[weight] * share
    people["fasting_weight"] = raw[fasting_weight].fillna(0) * share
    people[["stratum", "cluster"]] = raw[["SDMVSTRA", "SDMVPSU"]]
    people["cycle"] = cycle
    return people


def _creatinine(measured: "pd.Series[float]", cycle: str) -> "pd.Series[float]":
    """On the scale of 2017-2020, by CDC's equations."""
    standardised = 0.978 * measured - 0.016 if cycle == "2005-2006" else measured
    return standardised if cycle == "2017-2020" else 0.9515 * standardised + 0.06608


def _takers(prescriptions: pd.DataFrame, drugs: pd.DataFrame) -> "pd.Series[float]":
    """As in Casacchia et al., a drug counts if the interviewer saw its container or a pharmacy's print-out."""
    seen = prescriptions["RXQSEEN"].isin((1, 3))
    return prescriptions.loc[seen & prescriptions["RXDDRGID"].isin(drugs["RXDDRGID"]), "SEQN"]
