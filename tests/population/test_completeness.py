"""What an export's manifest and its server's errors say of whether it is whole, and how that is told."""

import pytest

from tests.population.exports import at_risk, by_type, clinic, error, manifest, of, refusal
from tests.records import bmi, bundle, condition, patient

CLINIC = clinic()
WHOLE = by_type(CLINIC)
DECISIONS = {"due": "recommend", "diabetic": "not-eligible", "well": "below-threshold"}
ASKED = "https://ehr.example.org/fhir/Patient/$export"
DELETED = {"gone": [bundle(type="transaction", entry=[{"request": {"method": "DELETE", "url": "Patient/gone"}}])]}


def block(name, resources):
    header = {"name": "header", "valueReference": {"reference": f"Patient/{name}"}}
    return [{"resourceType": "Parameters", "parameter": [header]}, *resources]


BLOCKS = {
    "1.output.ndjson": block("due", at_risk("due")),
    "2.output.ndjson": block("diabetic", at_risk("diabetic", condition("I10"))),
    "3.output.ndjson": block("diabetic", of("diabetic", condition("E11.9"))),
    "4.output.ndjson": block("well", of("well", patient(22), bmi(21))),
}


def by_patient(*, headers_count=False, **fields):
    counts = [{"count": len(lines) - (not headers_count)} for lines in BLOCKS.values()]
    return BLOCKS | manifest(*counts, outputOrganizedBy="Patient", **fields)


def without(export, name):
    return {own: content for own, content in export.items() if own != name}


def failed(*files):
    """As the reference Bulk Data server reports the files that it could not make."""
    return error(*(f"Failed to export {file}.ndjson" for file in files))


@pytest.mark.parametrize("headers_count", [False, True], ids=["the reference server", "headers counted"])
def test_files_organised_by_patient_are_whole_until_one_is_lost(screen, headers_count):
    export = by_patient(headers_count=headers_count)
    assert screen(export).decisions == DECISIONS
    assert "Its manifest counts" in refusal(screen, without(export, "3.output.ndjson"), accept_errors=True)


def test_neither_headers_nor_messages_make_up_for_lost_resources(screen):
    export = by_patient(error=[{"url": "e"}]) | error("Started", "Finished", severity="information")
    assert screen(export).decisions == DECISIONS
    export["3.output.ndjson"] = block("diabetic", [])
    assert "Its manifest counts" in refusal(screen, export, accept_errors=True)


def test_a_kept_manifest_from_epic_s_sandbox_or_oracle_soarian(screen):
    kept = manifest({"type": "Condition", "count": "1"}, requiresAccessToken="true", request=None)
    assert screen(WHOLE | kept).decisions == DECISIONS


@pytest.mark.parametrize("export", [manifest(), {"Patient.ndjson": b""}])
def test_an_empty_export_is_called_empty(screen, export):
    assert refusal(screen, export).startswith("The export is empty")


def test_an_empty_export_comes_with_the_server_s_warnings(screen):
    said = refusal(screen, manifest() | error("The Group has no members", severity="warning"))
    assert said.startswith("The export is empty")
    assert "The Group has no members" in said


def test_a_manifest_whose_files_are_all_missing(screen):
    assert "lists 2 files, and 0 are there" in refusal(screen, manifest({"type": "Patient"}, {"type": "Condition"}))


def test_an_error_file_that_is_missing_is_not_taken_for_no_errors(screen):
    kept = manifest({"type": "Condition", "count": 1}, error=[{"url": "e", "count": 5}])
    assert "files of errors" in refusal(screen, WHOLE | kept, accept_errors=True)


@pytest.mark.parametrize(
    ("damage", "first"),
    [
        (failed(*(f"{n}.Immunization" for n in range(58)), "9.Condition"), "9.Condition.ndjson"),
        (failed("1.Patient", "part_condition_2"), "part_condition_2"),
        (error("Condition failed"), "Condition failed"),
        (error("MedicationRequest_1 and Condition_1 failed"), "Condition_1"),
        (error("Timed out") | {"Condition.2.ndjson": b"<html>502</html>\n"}, "Condition.2.ndjson"),
        ({"Condition.2.ndjson": b""}, "Condition.2.ndjson"),
        (failed("2.Observation"), "2.Observation.ndjson"),
        ({"Observation.2.ndjson": b""}, "Observation.2.ndjson"),
    ],
)
def test_lost_diagnoses_or_results_are_named_first_and_no_advice_waves_them_through(screen, damage, first):
    said = refusal(screen, WHOLE | damage)
    assert first in said.splitlines()[1]
    assert "--accept-errors" not in said
    if "observation" not in first.lower():
        assert refusal(screen, WHOLE | damage, accept_errors=True).count("\n") == said.count("\n")
        return
    results = screen(WHOLE | damage, accept_errors=True)
    assert "INCOMPLETE" in results.said
    assert "INCOMPLETE" in results.text("summary.html")
    assert "check the chart" in results.rows("worklist.csv")[0]["caution"]


def test_a_lost_file_of_mixed_types_is_not_waved_through_either(screen):
    said = refusal(screen, by_patient(error=[{"url": "e", "count": 9}]) | failed("5.output"), accept_errors=True)
    assert "5.output.ndjson" in said
    assert "--accept-errors" not in said


def test_a_shortfall_of_conditions_comes_before_the_others(screen):
    kinds = ["Patient", "Observation", "Encounter", "Procedure", "Medication", "Immunization", "Condition"]
    said = refusal(screen, WHOLE | manifest(*({"type": kind, "count": 99} for kind in kinds)))
    assert "99 Condition resources" in said.splitlines()[1]


def test_when_the_reference_server_fails_all_patient_files_its_errors_are_shown(screen):
    said = refusal(screen, without(WHOLE, "Patient.ndjson") | failed("1.Patient", "1.Procedure"), accept_errors=True)
    assert all(text in said for text in ("It has no Patient resources", "1.Patient.ndjson", "1.Procedure.ndjson"))


def test_a_routine_warning_does_not_come_before_the_fault(screen):
    said = refusal(screen, without(WHOLE, "Patient.ndjson") | withheld("Condition - Outside Record Problems"))
    assert said.splitlines()[1:] == ["  It has no Patient resources."]


def test_the_errors_that_are_shown_name_no_patient(screen):
    said = refusal(screen, without(WHOLE, "Patient.ndjson") | error("Patient/abc is locked", "Patient/xyz is locked"))
    assert (said.count("is locked"), "abc" in said, "xyz" in said) == (1, False, False)


@pytest.mark.parametrize("files", [{}, DELETED], ids=["listed", "downloaded too"])
def test_a_deleted_list_is_reported(screen, files):
    results = screen(WHOLE | files | manifest(request=ASKED, deleted=[{"url": "d"}]))
    assert results.decisions == DECISIONS
    assert "lists deleted resources" in results.said
    assert "lists deleted resources" in results.text("summary.html")


@pytest.mark.parametrize("export", [DELETED, manifest(deleted=[{"url": "d"}])])
def test_deletions_with_no_word_of_the_request_may_mean_changes_only(screen, export):
    assert "changes only" in refusal(screen, WHOLE | export)


def test_a_file_of_deletions_does_not_stand_in_for_a_lost_one(screen):
    kept = manifest(*[{"type": "Condition"}] * 4, request=ASKED, deleted=[{"url": "d"}])
    assert "lists 4 files, and 3 are there" in refusal(screen, WHOLE | DELETED | kept)


def withheld(what):
    text = f"Client not authorized for {what}. Search results of this type have not been included."
    return error(text, severity="warning", code="suppressed", details={"coding": [{"code": "59204"}]})


@pytest.mark.parametrize("what", ["Condition - Problems", "Condition - Encounter Diagnosis", "Observation - Labs"])
def test_what_epic_withholds_makes_an_export_incomplete(screen, what):
    said = refusal(screen, WHOLE | withheld(what))
    assert what in said.splitlines()[1]
    assert "--accept-errors" not in said


def test_epic_s_routine_warning_about_outside_records_does_not(screen):
    assert screen(WHOLE | withheld("Condition - Outside Record Problems")).decisions == DECISIONS


def test_a_lesser_part_that_epic_withholds_is_unknown_for_everyone(screen):
    results = screen(WHOLE | withheld("MedicationRequest - Signed Medication Order"))
    assert (results.decisions["due"], results.patients["due"]["antihypertensive"]) == ("recommend", None)
    assert "The server withheld prescriptions" in results.said
    assert "MedicationRequest" not in results.said


def test_withheld_vital_signs_do_not_refuse_an_export(screen):
    assert "withheld blood pressure, height and weight" in screen(WHOLE | withheld("Observation - Vital Signs")).said


def test_what_epic_withholds_in_one_patient_s_bundle_is_about_that_patient(screen):
    def own(name, what):
        return bundle(*at_risk(name), *withheld(what)["errors.ndjson"])

    results = screen(WHOLE | {"more": [own("a", "Condition - Problems"), own("b", "MedicationRequest - Orders")]})
    assert results.decisions == DECISIONS | {"a": "insufficient-data", "b": "recommend"}
    assert [results.patients[name]["antihypertensive"] for name in ("b", "due")] == [None, False]
