"""Every reason that the rules give, with its wording."""

from glycue.messages import Kind


class Reason(Kind):
    """Why a decision was made, or what a clinician should know beside it."""

    DIED = "The patient has died."
    TOO_YOUNG = "The patient is under {age}."
    DIAGNOSED = "Diabetes is already diagnosed ({when})."
    PREGNANT = "The patient is pregnant; obstetric screening applies."
    PALLIATIVE = "The patient is in hospice or palliative care."
    ADVANCED_ILLNESS = "The patient has an advanced illness ({when})."
    EXCLUDED = "This site excludes the patient from screening ({when})."
    TOO_SOON = "The birth was under 4 weeks ago, which is too soon for the test after gestational diabetes."
    ON_A_DIABETES_DRUG = "The patient takes {drug}, which nearly always means diabetes."

    UNREAD = "Could not read {label} in full: {why}."
    RETIRED = "This record was merged into another, which was not read."
    NO_AGE = "The patient's age is unknown."

    DIABETIC_RANGE = "Latest in the diabetic range: {results}."
    CRITERIA_MET = "Two such results meet the laboratory criteria for diabetes, but no diagnosis was found."
    UNSETTLED = "No diagnosis of diabetes was found, and no later test settles it."
    AFTER_REMISSION = "Diabetes is recorded as in remission, and no later test settles it."
    DISAGREES = "{result} disagrees. The ADA has the abnormal test repeated."
    SAME_DRAW = "{last_test} That is the same draw, so not a repeat."

    PREDIABETIC_RANGE = "In the prediabetic range: {results}."
    NORMAL_SINCE = "{result} was normal; the ADA takes any one abnormal test for prediabetes."
    ONCE_HIGHER = "Earlier in the diabetic range: {results}."
    MAY_BE_CONTROLLED = "Earlier in the diabetic range: {results}. This may be diabetes under control."
    MAY_BE_REFERRED = "BMI {bmi} {when} qualifies for a diabetes prevention program."
    REFERRAL_NEEDS_BMI = "A prevention program needs a BMI of {least:g} or more, and no recent BMI is on record."
    CONSIDER_METFORMIN = "The ADA suggests considering metformin, given {why}, unless it is contraindicated."
    TEST_YEARLY = "Test again within a year."

    LAST_TEST = "Last {result}."
    LAST_USABLE_TEST = "Last usable {result}."
    LAST_TEST_UNREADABLE = "Last {test} {when}, on a scale that cannot be read."
    NEVER_TESTED = "No usable {test} is on record."
    NONE_UNDER_CODES = "No usable {test} was found under the codes searched."
    LAST_UNDER_CODES = "Last {result}, of those under the codes searched."
    UNDATED_HIGH = "{result} is in the diabetic range, and may be later than the last test."
    ON_ORDER = "An order for {test} dated {day} is open."
    RECENT = "{last_test} That is within {months} months."

    DOUBTFUL_RESULT = "{finding}: {doubt}, so it needs a follow-up test."
    RAISED_GLUCOSE = "{finding}, with no test since or in the 3 months before."
    SPECIAL_GROUP = "{label}: test every {months} months ({source})."
    SPECIAL_GROUP_ONCE = "{label}: a test is due ({source})."
    UNTESTED_ON_DRUG = "The patient takes {drug}, which lowers glucose, and has no recent test."
    LIKELY_DIABETES = "{finding}, which is far above the usual."
    BY_GUIDELINE = "A test is due by the {guideline}."
    SIGNS_OF_PREDIABETES = "{finding}: test yearly, as the ADA advises for prediabetes."
    PAST_PREGNANCY = "{finding}: the ADA advises a test at least every 3 years, for life."
    WHAT_IFG_IS = "Impaired fasting glucose is 100-125 mg/dL (5.6-6.9 mmol/L) in a sample known to be fasting."

    NO_MODEL = "No risk model covers this patient."
    TOO_OLD_FOR_MODELS = "No model is applied above age {age}."
    NO_MODEL_ON_DRUG = "No model was built on people who take {drug}."
    OUTSIDE_POPULATION = "{model} does not cover patients with {what}."
    MODEL_NEEDS = "{model} needs {inputs}."
    RISK = "The risk of {outcome}, {risk}, {side} the threshold of {threshold}."
    RISK_IN_WORDS = "The estimated risk {side} the threshold."
    RELATIVE_RISK = "That is {ratio:.1f} times the risk of similar people of this age and sex without diabetes."
    GRADE = "Risk grade: {grade}."
    BAND = "Risk band, from the nearest patients: {band}."
    MAIN_FACTORS = "Raised most by {factors}."
    LOWERED_BY_RED_CELLS = (
        "But for the red cell values it would reach it. They can lower HbA1c without lowering glucose."
    )
    NOT_AGAINST_SCREENING = "This is not advice against routine screening."

    HBA1C_MISLEADS = "HbA1c misleads with {cause}, so the test is a fasting glucose."
    ON_A_LOWERING_DRUG = "The patient takes {drug}, which lowers glucose."
    ON_A_STEROID = "The patient takes {drug}, which can raise glucose."
    THEN_ON_A_STEROID = "The patient was then on {drug}, which can raise glucose."
    HEMOGLOBIN_TRAIT = "A hemoglobin trait is recorded: use an HbA1c assay that it does not disturb."
    IRON_DEFICIENCY = "Iron deficiency is recorded, which can raise HbA1c."
    ANEMIA = "Hemoglobin was {value} {when}: anemia can distort HbA1c."
    LOW_MCH = "MCH was {value} {when}: a low MCH can lift HbA1c."
    LOW_EGFR = "eGFR was {value} {when}: below 30, check an HbA1c against a fasting glucose."
    UNCONFIRMED = "Diabetes was listed as unconfirmed {when}."
    CODED_ONCE = "Diabetes was coded at one visit {when}, and is taken as unconfirmed."
    DRUG_USE_CODED = "Long-term use of a glucose-lowering drug is coded, but no diagnosis of diabetes."


class Doubt(Kind):
    """Why a high result cannot be trusted, as the end of a sentence."""

    UNREADABLE = "its value or unit could not be used"
    UNDATED = "its date could not be used"
    MISLEADS = "HbA1c misleads with {cause}"
    METER = "a meter reading is not diagnostic"
    ADMITTED = "a glucose from a stay or an emergency visit is not diagnostic"
    PREGNANT = "it was taken in pregnancy"
