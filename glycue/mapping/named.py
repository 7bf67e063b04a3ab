"""Proposing a concept for the code of a diagnosis, a procedure, a drug or an order, which has only a name to go by."""

import re
from typing import NamedTuple

from glycue.chart.names import mentions_diabetes, plain
from glycue.mapping.analytes import OTHER_SPECIMEN, words
from glycue.mapping.evidence import SiteCode, Use
from glycue.mapping.proposal import Doubt, Proposal


class Resemblance(NamedTuple):
    """How a name shows one concept."""

    concept: str
    mention: re.Pattern[str]
    whole_name: str = "(?!)"
    """A name that leaves no doubt. Whatever would stop a patient's screening for good has none."""


_A1C = r"(?:ha?emoglobin |hg?b ?)?a1c|glyc(?:ated|osylated) ha?emoglobin"
_FASTING = r"fasting (?:blood |plasma |serum )?(?:glucose|sugar)|glucose (?:\w+ )?fasting|fpg|fbs"
_DOSE = r"(?: \d+(?: \d+)? ?mg)?(?: (?:oral|tab\w*|cap\w*|comp\w*))*"


def _drug(concept: str, stem: str, others: str = "(?!)") -> Resemblance:
    """A class by the stem of its international names, which is sure, or by other beginnings and endings."""
    return Resemblance(concept, words(f"{stem}, {others}"), f"(?:{stem}){_DOSE}")


_DIALYSIS = Resemblance("dialysis", words(r"\w*dialysis"), r"(?:ha?emo|peritoneal |renal )dialysis")
_PALLIATIVE = Resemblance("hospice_or_palliative", words("hospice, palliative, end of life, terminal illness"))
_RESEMBLANCES = {
    Use.DIAGNOSIS: (
        Resemblance(
            "hypertension",
            words(r"h[iy]pertensi\w+, hypertonie, htn, high (?:blood pressure|bp)"),
            r"(?:(?:benign|essential|primary|arterial) )*(?:hypertension|htn|high blood pressure)"
            r"(?: (?:benign|essential|primary|nos|unspecified))*",
        ),
        Resemblance("pcos", words(r"pcos, polycystic ovar\w+"), r"pcos|polycystic ovar\w+ (?:syndrome|disease)"),
        Resemblance("ckd_stage5_or_esrd", words(r"es[rk]d, end stage (?:renal|kidney), ckd (?:stage )?(?:5|v)")),
        Resemblance(
            "ckd", words("ckd, chronic (?:kidney|renal)"), r"(?:ckd|chronic kidney disease)(?: stage)?(?: [34][ab]?)?"
        ),
        _DIALYSIS,
        Resemblance("hemoglobin_trait", words(r"(?:sickle(?: cell)?|thalass?a?emia) (?:trait|minor)")),
        Resemblance("hemoglobinopathy", words(r"sickle, thalass?a?emia, ha?emoglobinopathy")),
        Resemblance("anemia_hemolytic", words(r"ha?emolytic ana?emia")),
        Resemblance("anemia_iron_deficiency", words(r"iron def\w* ana?emia"), r"iron deficiency ana?emia"),
        Resemblance("anemia", words(r"ana?emia"), r"ana?emia(?: nos| unspecified)?"),
        Resemblance("g6pd_deficiency", words("g6pd")),
        Resemblance("hiv", words("hiv, human immunodeficiency")),
        Resemblance("pregnancy", words("pregnan(?:t|cy)")),
        _PALLIATIVE,
        Resemblance("cvd_coronary", words("coronary, myocardial infarction, angina, cad, ihd, n?stemi")),
        Resemblance("cvd_stroke", words("stroke, cva, cerebral infarction")),
        Resemblance("cancer", words(r"cancer, \w*carcinoma, malignant neoplasm, lymphoma, leuka?emia")),
    ),
    Use.PROCEDURE: (
        _DIALYSIS,
        Resemblance(
            "transfusion", words(r"transfusion of (?:\w+ )*(?:red|packed|whole), (?:blood|p?rbc|cell) transfusion")
        ),
        _PALLIATIVE,
    ),
    Use.DRUG: (
        Resemblance("insulin", words(r"insul\w*, glarg\w*")),
        _drug("biguanide", r"metformin\w*", r"metf\w*"),
        _drug("sglt2_inhibitor", r"\w+gliflozin\w?", r"\w+gliflo\w*"),
        _drug("dpp4_inhibitor", r"\w+gliptin\w?", r"\w+glipt\w*"),
        _drug("thiazolidinedione", r"\w+glitazon\w?", r"\w+glitaz\w*"),
        Resemblance("glp1_ra", words(r"(?:sema|lira|dula)glut\w*, \w+enatid\w?, tirzep\w*")),
        Resemblance("sulfonylurea", words(r"gli(?:cla|kla|piz|mep|ben)\w*, glybur\w*")),
        Resemblance("meglitinide", words(r"\w+glinid\w?")),
        _drug("antihypertensive", r"\w+sartan\w?", r"\w{3}\w*pril[oe]?, \w+dipin[oae]?, hctz"),
    ),
    Use.ORDER: (
        Resemblance("hba1c_order", words(_A1C), rf"(?:{_A1C})(?: (?:{_A1C}|level|test|blood))*"),
        Resemblance("fasting_glucose_order", words(_FASTING), rf"(?:{_FASTING})(?: (?:level|test|serum|plasma))*"),
    ),
}
_NOT_IT = words(
    r"""no, not, non, family, fhx?, screen\w*, risk, exposure, negative, pulmonary, portal, ocular, intracranial,
    syring\w*, syr, needles?, catheter"""
)


def propose_by_name(code: SiteCode) -> Proposal | None:
    """A proposal, unless its name shows that it does not matter."""
    names = [plain(name) for own in code.names for name in own]
    if not names:
        # It could be diabetes, or insulin.
        return Proposal(code, None, [Doubt.NO_NAME()]) if code.use in {Use.DIAGNOSIS, Use.DRUG} else None
    if code.use is Use.DIAGNOSIS and any(map(mentions_diabetes, names)):
        # Charts read every plain name of diabetes, so the code has some name that is not one.
        return Proposal(code, "diabetes", [Doubt.NOT_PLAIN()])
    text = " | ".join(names)
    found = next((each for each in _RESEMBLANCES[code.use] if each.mention.search(text)), None)
    if not found or _NOT_IT.search(text) or (code.use is Use.ORDER and OTHER_SPECIMEN.search(text)):
        return None
    is_plain = all(re.fullmatch(found.whole_name, name) for name in names)
    return Proposal(code, found.concept, [] if is_plain else [Doubt.NOT_PLAIN()])
