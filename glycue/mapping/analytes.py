"""What laboratories call the things that Glycue measures, what adults' values look like, and what is drawn with what.

It is general knowledge, model-labelled. The patterns are for names as `chart.names.plain` gives them.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from glycue.chart.names import plain
from glycue.predictors.catalogue import MEASURES, Measure
from glycue.predictors.glycemia import ASSAYS


def words(alternatives: str) -> re.Pattern[str]:
    """A pattern for any of these comma-separated patterns, as whole words."""
    return re.compile(rf"\b(?:{'|'.join(each.strip() for each in alternatives.split(','))})\b")


OTHER_SPECIMEN = words(
    r"""urin\w*, ur, u(?! l\b), ua, orina, harn, dipstick, csf, cerebrospinal, spinal, liquor, \w*fluid, fld, bf,
    pleural, ascit\w+, peritoneal, pericardial, synovial, joint, amniotic, dialysate, drain\w*, stool, fa?ec\w+, saliva,
    sweat, semen, sputum, lavage, bal, marrow, cord, tissue, gastric, vitreous, 24 ?h\w*"""
)
SERUM = words(r"serum, plasma, ser, plas, serpl, fpg")
METER = words(
    r"""poct?, point of care, bedside, \w*meter, glucometry, finger ?(?:stick|prick), capillary, cbg, fsbg, fs,
    accu ?che\w+, (?:test )?strip, home, self, i ?stat"""
)
GAS = words(r"gas(?:es)?, [av]bg, bg, arterial, art, co ?ox\w*")
WHOLE_BLOOD = words("whole blood, wb")
FASTING = words(r"(?<!non )(?<!not )fasting, fasted, fpg, fbs, fbg")
AFTER_LOAD = words(r"o?gtt, tolerance, post\w*, pp, ppbs, challenge, load, \d+ ?(?:h|hrs?|hours?|min\w*|g)")
NEVER_A_RESULT = words(
    r"""ratio, clearance, goal, target, ideal, dosing, birth, percentile, z score, change, gain, loss, eag,
    (?:average|mean) (?:\w+ )?glucose, glucose (?:average|mean), estimated (?:\w+ )?glucose, dehydrogenase, g6pd,
    kinase, vldl, casts?, clumps?, esterase, nucleated, atypical, reactive, variant, cd ?\d+, fetal, free,
    electrophoresis, reticulocyte\w*, ha?emoglobin (?:a|a2|c|f|s), platelet"""
)
NEUTRAL = words(
    r"""blood, bld, venous, level, lvl, result, value, test, lab, measurement, measured, total, in, of, or, by, and, s,
    p, b, mass, moles, volume, vol, entitic, mcnc, scnc, concentration, conc, count, automated, auto, calc, calculated,
    calculation, direct, assay, enzymatic, activity, mg, g, dl, l, mmol, umol, mol, fl, pg, kg, cm, lbs?, m2"""
)
"""Words that leave a name meaning the same."""


class Panel(NamedTuple):
    """Tests that are drawn together."""

    label: str
    members: re.Pattern[str]


CHEMISTRY = Panel("a chemistry panel", words("sodium, na, chloride, urea, bun, bicarbonate, anion gap, creatinine"))
BLOOD_COUNT = Panel("a blood count", words("platelets?, plt, mcv, mch, mchc, rdw, mean (?:corpuscular|cell)"))
DIFFERENTIAL = Panel("a differential count", words(r"neutrophils?, eosinophils?, basophils?"))
BLOOD_GASES = Panel("blood gases", words(r"pa?c?o2, base (?:excess|deficit), partial pressure"))
URINALYSIS = Panel("a urinalysis", words("specific gravity, urobilinogen, nitrites?, esterase"))
PANELS = (CHEMISTRY, BLOOD_COUNT, DIFFERENTIAL, BLOOD_GASES, URINALYSIS)


class Analyte(NamedTuple):
    """Something that Glycue measures."""

    concept: str
    names: re.Pattern[str]
    medians: tuple[float, float]
    """Where the median of a site's adults lies, well or ill, in the predictor's own unit."""
    widest: float
    """The most that the upper quartile is of the lower."""
    also: str = "(?!)"
    """Words that are neutral in its own name."""
    panel: Panel | None = None
    """Set if other specimens or instruments go by the same name, so that only its company shows which this is."""

    @property
    def measure(self) -> Measure:
        return ASSAYS[self.concept].measure if self.concept in ASSAYS else MEASURES[self.concept]


_HB = r"(?:ha?emoglobin[ae]?|hgb|hb)"
_CELL = r"(?:mean (?:corpuscular|cell))"
_CHOLESTEROL = r"(?:ch?olesterol\w?|cholesterin|chol)"
_RED = "erythrocytes?, rbc, red (?:blood )?cells?"
_PRESSURE = "bp, pressure, non ?invasive, nibp, cuff, sitting"

# The first whose name is found decides, so a name comes before any that it contains.
ANALYTES = (
    Analyte(
        "hba1c",
        words(rf"(?:{_HB}|hg)? ?a ?1 ?c, glyc(?:ated|osylated|o) ?{_HB}, {_HB} gl[iy]\w+, ghb, 糖化血[红紅]蛋白"),
        (4.8, 9),
        1.8,
        f"{_HB}, ifcc, ngsp, dcct, hplc, standardi[sz]ed, percent, whole",
    ),
    Analyte("mchc", words(rf"mchc, {_CELL} {_HB} conc\w*"), (30, 36), 1.15, _RED),
    Analyte("mch", words(rf"mch, {_CELL} {_HB}"), (26, 33), 1.25, _RED),
    Analyte("mcv", words(rf"mcv, {_CELL} vol\w*"), (80, 100), 1.25, _RED),
    Analyte("rdw", words(r"rdw, distribution width"), (11.5, 18), 1.5, f"cv, {_RED}"),
    Analyte("hemoglobin", words(_HB), (8, 16), 1.6, panel=BLOOD_COUNT),
    Analyte("lymphocytes", words(r"lymph(?:ocytes?|s)?, alc"), (0.7, 3.5), 3.5, "abs, absolute", DIFFERENTIAL),
    Analyte(
        "wbc",
        words(r"wbc, wcc, white (?:blood )?(?:cells?|count), leu[ck]o[cz]yte[sn]?"),
        (4.5, 13),
        3,
        panel=BLOOD_COUNT,
    ),
    Analyte("non_hdl", words(r"non ?hdl"), (90, 190), 2.2, f"{_CHOLESTEROL}, c"),
    Analyte("hdl", words(r"hdlc?, high density lipoprotein"), (32, 75), 2.2, f"{_CHOLESTEROL}, c"),
    Analyte("ldl", words(r"ldlc?, low density lipoprotein"), (60, 160), 2.5, f"{_CHOLESTEROL}, c, friedewald"),
    Analyte("total_cholesterol", words(_CHOLESTEROL), (125, 240), 1.9),
    Analyte("triglycerides", words(r"trigl[iy][cz]erid\w*, trigs?, tg"), (70, 230), 3.5, "fasting"),
    Analyte("egfr", words(r"e?gfr\w*, glomerular filtration"), (30, 120), 4, "estimated, rate, ckd, epi, 2021"),
    Analyte("creatinine", words(r"[ck]reatinin[ae]?, creat, crea, s?cr"), (0.6, 1.8), 3.5, panel=CHEMISTRY),
    Analyte("alt", words(r"alt, alat, s?gpt, alanine (?:amino ?transferase|transaminase)"), (12, 70), 6),
    Analyte("ast", words(r"ast, asat, s?got, aspartate (?:amino ?transferase|transaminase)"), (14, 80), 6),
    Analyte(
        "glucose",
        words(r"glu[ck]os[ae], gluc?, sugar, gl[iy]cemi[ae], blutzucker, fpg, fbs, fbg, rbs, cbg, fsbg, ppbs, \w*血糖"),
        (75, 170),
        2.2,
        "random, non ?fasting",
        CHEMISTRY,
    ),
    Analyte("bmi", words(r"bmi, body mass index"), (20, 36), 1.7, "ratio"),
    Analyte("weight", words(r"weight, wt"), (50, 105), 1.8, "body"),
    Analyte("height", words(r"height, ht"), (152, 182), 1.2, "body, standing"),
    Analyte("waist", words(r"waist"), (70, 115), 1.5, "circumference"),
    Analyte("hip", words(r"hip circumference"), (85, 120), 1.4),
    Analyte("sbp", words(r"systolic, sbp"), (105, 150), 1.5, _PRESSURE),
    Analyte("dbp", words(r"diastolic, dbp"), (55, 92), 1.6, _PRESSURE),
)
TELLING_UNITS = frozenset({"fL", "pg", "mmol/mol", "kg/m2"})
"""So few tests have these that one suggests an analyte, whatever the name."""
_A_WORD = re.compile("[a-z]{4}")


def analyte_named(names: Iterable[str]) -> Analyte | None:
    """The analyte that any of these plain names mentions."""
    text = " | ".join(names)
    return next((analyte for analyte in ANALYTES if analyte.names.search(text)), None)


def says_nothing(names: Iterable[str]) -> bool:
    """Whether there is no name, or only one such as "L1042"."""
    return not _A_WORD.search(plain(" ".join(names)))


def is_of_interest(names: tuple[str, ...]) -> bool:
    """Whether a result by these names may be an analyte, or show which panel another is in."""
    text = " | ".join(map(plain, names))
    return says_nothing(names) or bool(analyte_named([text])) or any(each.members.search(text) for each in PANELS)
