import pytest

from tests.records import ASIAN, BLACK, HISPANIC, US_CORE, WHITE, ago, assess, creatinine, patient, race, values


@pytest.mark.parametrize(
    ("extensions", "expected"),
    [
        ([race(BLACK)], "black"),
        ([race(WHITE, ASIAN)], "other"),
        ([race("1002-5")], "other"),
        ([race("2034-7", part="detailed")], "asian"),
        ([race(WHITE, "2114-7")], "white"),
        ([race(ASIAN, system=None)], "asian"),
        ([race(ASIAN, system="http://hl7.org/fhir/us/core/ValueSet/omb-race-category")], "asian"),
        ([race("UNK", system="http://terminology.hl7.org/CodeSystem/v3-NullFlavor")], None),
        ([race("1", "U", system=None)], None),
        ([{"url": US_CORE + "race", "extension": [{"url": "text", "valueString": "White"}]}], None),
        (None, None),
    ],
)
def test_pat_1_race_and_unknown_is_not_white(extensions, expected):
    assert values(patient(extension=extensions)).get("race") == expected


@pytest.mark.parametrize("extensions", [[race(WHITE), race(HISPANIC, kind="ethnicity")], [race(HISPANIC)]])
def test_pat_2_hispanic_as_ethnicity_or_as_race(extensions):
    assert values(patient(extension=extensions))["race"] == "hispanic"


@pytest.mark.parametrize(
    ("gender", "birth_sex", "expected"),
    [
        ("male", "F", "female"),
        ("male", "UNK", "male"),
        ("other", "M", "male"),
        ("unknown", None, None),
        (None, None, None),
    ],
)
def test_pat_3_sex_at_birth_comes_before_gender(gender, birth_sex, expected):
    extension = birth_sex and [{"url": US_CORE + "birthsex", "valueCode": birth_sex}]
    found = values(patient(gender=gender, extension=extension, _gender={"extension": []}), creatinine(1))
    assert found.get("sex") == expected
    assert ("egfr" in found) is (expected is not None)


@pytest.mark.parametrize(
    ("death", "is_dead"),
    [
        ({"deceasedDateTime": ago(days=1)}, True),
        ({"deceasedDateTime": "some time ago"}, True),
        ({"deceasedBoolean": True}, True),
        ({"deceasedBoolean": False}, False),
    ],
)
def test_pat_4_death(death, is_dead):
    assert (assess(patient(**death)).decision == "not-eligible") is is_dead
