"""CDC's NHANES files, 2005 to March 2020, as a table of Glycue's predictors."""

import zlib
from collections.abc import Iterable
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

import httpx
import pandas as pd
from platformdirs import user_cache_path
from rich.console import Console

from glycue.errors import InputError
from glycue.files import replacing
from glycue.predictors.catalogue import MEASURES

YES, NO, BORDERLINE = 1, 2, 3
_QUESTIONNAIRES = ("DIQ", "SMQ", "BPQ", "MCQ", "KIQ_U", "PAQ", "SLQ", "RHQ")

_ASKED_OUTRIGHT = {
    "hypertension": "BPQ020",
    "family_history": "MCQ300C",
    "cancer": "MCQ220",
    "kidney_disease": "KIQ022",
    "anemia": "MCQ053",
}
_CARDIOVASCULAR = ("MCQ160C", "MCQ160D", "MCQ160E", "MCQ160F")
# Whether, on how many days a week, and for how many minutes; then what a minute counts for, as WHO reckons.
_VIGOROUS_RECREATION = ("PAQ650", "PAQ655", "PAD660")
_ACTIVITIES = {
    ("PAQ605", "PAQ610", "PAD615"): 2,
    ("PAQ620", "PAQ625", "PAD630"): 1,
    ("PAQ635", "PAQ640", "PAD645"): 1,
    _VIGOROUS_RECREATION: 2,
    ("PAQ665", "PAQ670", "PAD675"): 1,
}
_ACTIVE_MINUTES = 150
_NO_ANSWER_FROM = 7777


CDC = "https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public"
_XPORT = b"HEADER RECORD*******LIB"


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

_TABLES = ("DEMO", "BMX", "GHB", "GLU", "BIOPRO", "TCHOL", "HDL", "CBC", *_QUESTIONNAIRES)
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


class NhanesFiles:
    def __init__(self, folder: Path | None) -> None:
        """Find the .xpt files, gzipped or not, at any depth of the folder. Without one, they come from CDC."""
        if folder and not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
        found = sorted(folder.rglob("*")) if folder else ()
        self._folder, self._paths = folder, {path.name.upper().removesuffix(".GZ"): path for path in found}

    def read(self, name: str, year: str) -> pd.DataFrame:
        """One NHANES table. `year` is the one under which CDC files it."""
        path = self._paths.get(f"{name}.XPT") if self._folder else _downloaded(name, year)
        if not path:
            raise InputError(f"The NHANES folder lacks {name}.xpt.")
        try:
            table = pd.read_sas(path, format="xport", encoding="latin1")
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise InputError(f"{path} is not a SAS transport file: {error}") from None
        # pandas reads SAS's zero as 5.4e-79.
        numbers = table.select_dtypes("number")
        return pd.concat([numbers.mask(numbers.abs() < 1e-70, 0.0), table.drop(columns=numbers.columns)], axis=1)


def _downloaded(name: str, year: str) -> Path:
    path = user_cache_path("glycue") / "nhanes" / f"{name}.xpt"
    if path.is_file():
        return path
    url = f"{CDC}/{year}/DataFiles/{path.name}"
    advice = "Save the files in a folder, and name it with --nhanes."
    try:
        with Console(stderr=True).status(f"Downloading {path.name} from CDC"):
            content = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx.HTTPError as error:
        raise InputError(
            f"Cannot download {url}: {str(error).splitlines()[0] if str(error) else 'no answer'}. {advice}"
        ) from None
    # An error page can come with status 200, and must not be kept.
    if not content.startswith(_XPORT):
        raise InputError(f"{url} is not a SAS transport file. {advice}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, None) as draft:
        draft.write_bytes(content)
    return path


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

    people = _answers(raw, cycle).assign(**{name: raw[code] for name, code in _AS_MEASURED.items()})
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


def _creatinine(measured: pd.Series[float], cycle: str) -> pd.Series[float]:
    """Creatinine on the scale of 2017-2020, by CDC's equations."""
    standardised = 0.978 * measured - 0.016 if cycle == "2005-2006" else measured
    return standardised if cycle == "2017-2020" else 0.9515 * standardised + 0.06608


def _takers(prescriptions: pd.DataFrame, drugs: pd.DataFrame) -> pd.Series[float]:
    """Those who take these drugs. As in Casacchia et al., the interviewer must have seen a container or print-out."""
    seen = prescriptions["RXQSEEN"].isin((1, 3))
    return prescriptions.loc[seen & prescriptions["RXDDRGID"].isin(drugs["RXDDRGID"]), "SEQN"]


def _answers(raw: pd.DataFrame, cycle: str) -> pd.DataFrame:
    """The questionnaires as predictors. A refusal, "don't know" or a question not asked is unknown."""
    found = pd.DataFrame({name: _flag(raw[variable]) for name, variable in _ASKED_OUTRIGHT.items()})
    found["cardiovascular_disease"] = reduce(or_, (_flag(raw[variable]) for variable in _CARDIOVASCULAR))
    found["diabetes"] = _flag(raw["DIQ010"].replace(BORDERLINE, NO))
    found["prediabetes"] = _flag(raw["DIQ160"]).mask(raw["DIQ010"] == BORDERLINE, True)
    # A "no" ends each of these runs of questions.
    found["antihypertensive"] = _flag(raw["BPQ050A"]).mask((raw["BPQ020"] == NO) | (raw["BPQ040A"] == NO), False)
    found["smoking"] = raw["SMQ040"].map({1: "current", 2: "current", 3: "former"}).mask(raw["SMQ020"] == NO, "never")
    found["sleep_hours"] = raw["SLD012" if cycle >= "2015" else "SLD010H"]
    if cycle >= "2007":
        never_pregnant = (raw["RIAGENDR"] == 1) | (raw["RHQ131"] == NO)
        found["gestational_diabetes"] = _flag(raw["RHQ162"]).mask(never_pregnant, False)
        found["vigorous_minutes"] = _minutes(raw, *_VIGOROUS_RECREATION)
        minutes = pd.concat([worth * _minutes(raw, *asked) for asked, worth in _ACTIVITIES.items()], axis=1)
        inactive = (minutes.sum(axis=1) < _ACTIVE_MINUTES).astype("boolean")
        found["inactive"] = inactive.mask(inactive & minutes.isna().any(axis=1))
    return found


def _flag(answer: pd.Series[float]) -> pd.Series[bool]:
    return answer.map({YES: True, NO: False}).astype("boolean")


def _minutes(raw: pd.DataFrame, whether: str, days: str, minutes: str) -> pd.Series[float]:
    weekly = raw[days].where(raw[days] <= 7) * raw[minutes].where(raw[minutes] < _NO_ANSWER_FROM)
    return weekly.mask(raw[whether] == NO, 0)
