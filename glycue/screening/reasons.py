"""Every reason that the rules give, with its wording."""

from glycue.messages import Kind


class Reason(Kind):
    """Why a decision was made, or what a clinician should know beside it."""

    DIED = "The patient has died."
    TOO_YOUNG = "The patient is under {age}."
    DIAGNOSED = "Diabetes is already diagnosed ({source})."
    PREGNANT = "The patient is pregnant; obstetric screening applies."
    PALLIATIVE = "The patient is in hospice or palliative care."
    ON_A_DIABETES_DRUG = "The patient takes {drug}, which nearly always means diabetes."

    UNREAD = "Could not read {label} in full: {why}."
    RETIRED = "This record was merged into another, which was not read."
    NO_AGE = "The patient's age is unknown."

    DIABETIC_RANGE = "Latest in the diabetic range: {results}."
    CRITERIA_MET = "Two such results meet the laboratory criteria for diabetes, but no diagnosis was found."
    UNSETTLED = "No diagnosis of diabetes was found, and no later test settles it."
    SAME_DRAW = "{last_test} That is the same draw, so not a repeat."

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
    SIGNS_OF_PREDIABETES = "{finding}: test yearly, as the ADA advises for prediabetes."
    PAST_PREGNANCY = "{finding}: the ADA advises a test at least every 3 years, for life."
    WHAT_IFG_IS = "Impaired fasting glucose is 100-125 mg/dL (5.6-6.9 mmol/L) in a sample known to be fasting."

    NO_MODEL = "No risk model covers this patient."
    TOO_OLD_FOR_MODELS = "No model is applied above age {age}."
    NO_MODEL_ON_DRUG = "No model was built on people who take {drug}."
    OUTSIDE_POPULATION = "{model} does not cover patients with {what}."
    MODEL_NEEDS = "{model} needs {inputs}."
    RISK = "The risk of {outcome}, {risk}, {side} the threshold of {threshold}."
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
    HEMOGLOBIN_TRAIT = "A hemoglobin trait is recorded: use an HbA1c assay that it does not disturb."
    IRON_DEFICIENCY = "Iron deficiency is recorded, which can raise HbA1c."
    ANEMIA = "Hemoglobin was {value} {when}: anemia can distort HbA1c."
    LOW_MCH = "MCH was {value} {when}: a low MCH can lift HbA1c."
    LOW_EGFR = "eGFR was {value} {when}: below 30, check an HbA1c against a fasting glucose."
    UNCONFIRMED = "Diabetes was listed as unconfirmed {when}."
    DRUG_USE_CODED = "Long-term use of a glucose-lowering drug is coded, but no diagnosis of diabetes."
