"""The words of headings: other names for each input, and the words that go around them."""

ETHNICITY = "ethnicity"
"""No predictor of its own: as in a FHIR record, it overrules race."""
BLOOD_PRESSURE, BIRTH_DATE, VISIT_DATE, PREGNANT = "blood_pressure", "birth_date", "visit_date", "pregnant"
"""What else a column can hold: both pressures as "152/94", the two dates that give an age, and an exclusion."""


def _lists(**by_name: str) -> dict[str, list[str]]:
    return {name: text.split(", ") for name, text in by_name.items()}


def _each(firsts: str, seconds: str) -> str:
    return ", ".join(f"{first} {second}".strip() for first in firsts.split("|") for second in seconds.split("|"))


_DIABETES = "diabetes|DM|diabetes mellitus|T2DM|T2D|DM2|type 2 diabetes|type 2 DM|type II diabetes|diabetic"
_CHOLESTEROL = "|C|chol|cholesterol"

SYNONYMS = _lists(
    ethnicity="ethnicity, ethnic group, Hispanic, Hispanic ethnicity, Hispanic origin, Hispanic or Latino",
    blood_pressure="blood pressure, BP, SBP DBP, systolic diastolic, BP sys dia, BP systolic diastolic",
    birth_date="birth date, date of birth, DOB, birthday, birth dt, born, birth year, year of birth, YOB",
    visit_date=_each("visit|encounter|enc|exam|service|screening", "date") + ", date of visit, date of service",
    pregnant="pregnant, pregnancy",
    sex="gender, birth sex, sex assigned at birth, biological sex, legal sex, administrative gender, gender at birth",
    race="race ethnicity, race and ethnicity, race eth, primary race",
    bmi="body mass index, body mass index BMI",
    weight="body weight, wt, wgt, body wt",
    height="body height, ht, hgt, stature, standing height",
    waist="waist circumference, waist circ, waist size",
    hip="hip circumference, hip circ, hips",
    whr="waist hip ratio",
    sbp="systolic, " + _each("systolic|sys|syst", "BP|blood pressure"),
    dbp="diastolic, " + _each("diastolic|dia|dias|diast", "BP|blood pressure"),
    hba1c=_each("|Hgb|hemoglobin|haemoglobin", "A1c") + ", HA1c, " + _each("glycated", "hemoglobin|haemoglobin"),
    glucose=_each("|random|non-fasting", "glucose|gluc|glu|blood glucose|blood sugar|plasma glucose|BG") + ", RBS, RBG",
    fasting_glucose=_each("fasting", "gluc|glu|blood glucose|blood sugar|plasma glucose|BG|sugar") + ", FPG, FBS, FBG",
    earlier_hba1c=_each("earlier|previous|prior|prev", "A1c|HbA1c"),
    total_cholesterol=_each("|total|tot|T", "cholesterol|chol") + ", TC",
    hdl=_each("HDL", _CHOLESTEROL) + ", high density lipoprotein",
    non_hdl=_each("non-HDL", _CHOLESTEROL),
    ldl=_each("LDL", _CHOLESTEROL) + ", low density lipoprotein",
    triglycerides="triglyceride, trig, trigs, trigl, trigly, TG, TGs",
    creatinine="serum creatinine, creat, crea, Cr, SCr",
    egfr="GFR, estimated GFR, est GFR, eGFR CKD-EPI, eGFR CKD-EPI 2021",
    alt="SGPT, ALT SGPT, ALAT, alanine aminotransferase, alanine transaminase",
    ast="SGOT, AST SGOT, ASAT, aspartate aminotransferase, aspartate transaminase",
    hemoglobin="haemoglobin, Hgb, Hb",
    mcv="mean corpuscular volume",
    mch="mean corpuscular hemoglobin",
    mchc="mean corpuscular hemoglobin concentration",
    rdw="RDW-CV, red cell distribution width",
    wbc="white blood cells, white blood cell, white cell, white count, leukocytes, leucocytes, WCC",
    lymphocytes=_each("|abs|absolute", "lymphocytes|lymphocyte|lymphs|lymph") + ", ALC",
    smoking="smoker, smoking status, smokes, smoke, tobacco, tobacco use, tobacco user, cigarette use",
    sleep_hours="hours of sleep, sleep duration",
    hypertension="HTN, high blood pressure, high BP, diagnosed hypertension, hypertensive",
    diabetes=_each(_DIABETES, "") + ", diabetes type, DM type",
    prediabetes="pre DM, prediabetic",
    gestational_diabetes="GDM, gestational DM, gestational diabetes mellitus",
    cardiovascular_disease="CVD, ASCVD",
    kidney_disease="CKD, chronic kidney disease, renal disease",
    anemia="anaemia",
    pcos="polycystic ovarian syndrome",
    antihypertensive="antihypertensives, "
    + _each("BP|blood pressure|HTN|hypertension|antihypertensive", "med|meds|medication|medications|treatment|rx"),
    steroids="steroid, corticosteroid, corticosteroids, oral steroids, systemic steroids",
    family_history=_each("family history|family hx|fam hx|FHx|FH", "diabetes|of diabetes|DM|of DM|T2DM")
    + ", family hx, fam hx, FHx",
    parent_diabetes="parent with diabetes, parental diabetes",
    sibling_diabetes="sibling with diabetes",
)
"""A heading with one of these, its words in any order, is read."""

HINTS = _lists(
    age="edad, alter, âge, idade, età, leeftijd, 年龄, 年齡",
    sex="sexo, sexe, geschlecht, sesso, geslacht, male, female, 性别, 性別",
    race="raza, ancestry, ethnic",
    bmi="IMC, body mass, Quetelet, obesity, obese",
    weight="peso, poids, gewicht, mass, kg, lb, lbs, pounds, 体重, 體重",
    height="talla, estatura, altura, taille, größe, lengte, tall, inches, feet, 身高",
    waist="WC, cintura, girth, abdominal circumference",
    blood_pressure="pressure, mmHg, NIBP, presión, blutdruck, tension",
    sbp="sys, syst, TAS, PAS",
    dbp="dia, diast, TAD, PAD",
    glucose="sugar, glucosa, glukose, glicose, glycémie, glucemia, glycemia, blutzucker, BS, BGL, RPG, FSBG, 血糖",
    total_cholesterol="colesterol, cholesterin, lipids",
    triglycerides="TRG, TGL",
    smoking="smoked, smk, cigarettes, cigs, nicotine, fumador, raucher, tabac",
    hypertension="HBP, HPT, HTA",
    diabetes="T1DM, T1D, DM1, IDDM, NIDDM, diab",
    cardiovascular_disease="CAD, CHD, stroke, heart disease, cardiovascular, coronary",
    kidney_disease="kidney, renal, ESRD",
    family_history="FH",
    inactive="exercise, activity, active, sedentary",
    vigorous_minutes="exercise, vigorous",
    fruit_servings="fruit",
    alcohol_drinks="alcohol, drinks, EtOH",
)
"""A heading with one of these may hold that input, and so the user is asked."""


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


AROUND_ANY = _set(
    "patient patients pt member s last latest most recent current currently baseline recorded documented reported self "
    "the of"
)
AROUND_A_MEASURE = _set(
    "value val result results level lvl reading measured measurement lab labs vital vitals serum plasma blood ser plas "
    "calculated calc computed direct count office clinic at visit encounter enc exam screening numeric"
)
AROUND_AN_ANSWER = _set("status flag indicator ind has is on taking desc description name category code cd")
AROUND_A_DIAGNOSIS = _set("hx history h o pmh dx diagnosis diagnosed known personal prior with problem list")
"""These four change nothing, each beside its kind of input. "Hx smoking" is not "smoking"."""
SECOND_BEST = _set("gender legal administrative year yob")
"""A column with one of these gives way to another for the same input."""
RELATIVES = _set("family fam fh fhx mother father parent parents maternal paternal sibling brother sister relative")
ANOTHER_THING = _set(
    "# date dt dttm time id phone tel fax email address contact comment comments note notes unit units uom source "
    "method provider goal target ideal percentile ratio urine cuff position change loss gain due ordered order ref "
    "range survey sample sampling counseling education risk insurance"
)
"""With one of these, a heading is about something other than the input that it mentions."""
