"""CDC's NHANES files, 2005 to March 2020, as a table of Glycue's predictors."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from glycue.errors import InputError
from glycue.predictors import formulas
from glycue.predictors.catalogue import MEASURES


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

_TABLES = ("DEMO", "BMX", "GHB", "GLU", "BIOPRO", "TCHOL", "HDL", "DIQ", "SMQ")
_AS_MEASURED = {
    "age": "RIDAGEYR",
    "bmi": "BMXBMI",
    "hba1c": "LBXGH",
    # The chemistry panel's glucose, fasting or not. LBXGLU is another assay, and runs 4 to 8 mg/dL higher.
    "glucose": "LBXSGL",
    # CDC advises these over the panel's cholesterol.
    "total_cholesterol": "LBXTC",
    "hdl": "LBDHDD",
}
_RACES = {1: "hispanic", 2: "hispanic", 3: "white", 4: "black", 6: "asian", 7: "other"}
_YES, _NO, _BORDERLINE = 1, 2, 3
_ANTIDIABETIC = 99


def load_nhanes(folder: Path, cycles: Iterable[str]) -> pd.DataFrame:
    """One row for each adult examined, indexed by SEQN. Weights are scaled for pooling these cycles.

    The folder holds CDC's .xpt files, gzipped or not, at any depth.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    files = {path.name.upper().removesuffix(".GZ"): path for path in sorted(folder.rglob("*"))}
    years = {cycle: CYCLES[cycle].years for cycle in cycles}
    try:
        drugs = _read(files, "RXQ_DRUG")
        antidiabetic = drugs.loc[drugs["RXDDCI1B"] == _ANTIDIABETIC, "RXDDRGID"]
        return pd.concat(
            [_cycle(files, cycle, antidiabetic, span / sum(years.values())) for cycle, span in years.items()]
        )
    except KeyError as variable:
        raise InputError(
            f"The NHANES files lack the variable {variable}: one of them is not the table that it is named for."
        ) from None


def _read(files: dict[str, Path], name: str) -> pd.DataFrame:
    if not (path := files.get(f"{name}.XPT")):
        raise InputError(f"The NHANES folder lacks {name}.xpt.")
    try:
        table = pd.read_sas(path, format="xport", encoding="latin1")
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is not a SAS transport file: {error}") from None
    # pandas reads SAS's zero as 5.4e-79.
    numbers = table.select_dtypes("number")
    table[numbers.columns] = numbers.mask(numbers.abs() < 1e-70, 0.0)
    return table


def _cycle(files: dict[str, Path], cycle: str, antidiabetic: "pd.Series[str]", share: float) -> pd.DataFrame:
    name, latest = CYCLES[cycle].file_name.format, cycle == "2017-2020"
    tables = [_read(files, name(table)).set_index("SEQN") for table in (*_TABLES, "BPXO" if latest else "BPX")]
    raw = pd.concat(tables, axis=1)
    raw = raw.loc[:, ~raw.columns.duplicated()]
    weight, fasting_weight = ("WTMECPRP", "WTSAFPRP") if latest else ("WTMEC2YR", "WTSAF2YR")
    raw = raw[(raw["RIDAGEYR"] >= 18) & (raw[weight] > 0)]

    people = pd.DataFrame({predictor: raw[variable] for predictor, variable in _AS_MEASURED.items()})
    people["age"] = people["age"].clip(upper=TOP_AGE)
    people["sex"] = raw["RIAGENDR"].map({1: "male", 2: "female"})
    # Before 2011 one code covers Asian and other people, whose race is therefore unknown.
    people["race"] = raw.get("RIDRETH3", raw["RIDRETH1"]).map(_RACES)
    people["smoking"] = _smoking(raw)
    people["sbp"] = raw["BPXOSY1" if latest else "BPXSY1"]
    people["creatinine"] = _creatinine(raw["LBXSCR"], cycle)
    people["egfr"] = formulas.egfr(people["creatinine"], people["age"], people["sex"] == "female")
    people["non_hdl"] = formulas.non_hdl(people["total_cholesterol"], people["hdl"])
    for measure in people.columns.intersection(list(MEASURES)):
        people[measure] = people[measure].where(people[measure].between(*MEASURES[measure].plausible))

    people["pregnant"] = raw["RIDEXPRG"] == _YES
    people["told"] = raw["DIQ010"].isin((_YES, _BORDERLINE)) | (raw["DIQ160"] == _YES)
    people["treated"] = people.index.isin(_takers(_read(files, name("RXQ_RX")), antidiabetic))
    people["exam_weight"] = raw[weight] * share
    # Some people with a fasting glucose did not fast. Their weight is zero.
    people["fasting_weight"] = raw[fasting_weight].fillna(0) * share
    people["cycle"] = cycle
    return people


def _smoking(raw: pd.DataFrame) -> "pd.Series[str]":
    """Only those who ever smoked are asked whether they smoke now. Codes 7 and 9 are no answer."""
    now = raw["SMQ040"].map({1: "current", 2: "current", 3: "former"})
    return now.mask(raw["SMQ020"] == _NO, "never")


def _creatinine(measured: "pd.Series[float]", cycle: str) -> "pd.Series[float]":
    """On the scale of 2017-2020, by CDC's equations."""
    standardised = 0.978 * measured - 0.016 if cycle == "2005-2006" else measured
    return standardised if cycle == "2017-2020" else 0.9515 * standardised + 0.06608


def _takers(prescriptions: pd.DataFrame, drug_ids: "pd.Series[str]") -> "pd.Series[float]":
    """As in Casacchia et al., a drug counts if the interviewer saw its container or a pharmacy's print-out."""
    seen = prescriptions["RXQSEEN"].isin((1, 3))
    return prescriptions.loc[seen & prescriptions["RXDDRGID"].isin(drug_ids), "SEQN"]
