import pytest

import glycue
from glycue.models.registry import save_model
from glycue.pipeline import Pipeline


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "glycue.toml").write_text(text, "utf-8-sig", newline="\r\n")
        return Pipeline(glycue.load_settings(tmp_path / "glycue.toml"))

    return load


def test_arguments_override_variables_which_override_the_file(load, monkeypatch):
    monkeypatch.setenv("GLYCUE_EHR", "oracle")
    monkeypatch.setenv("GLYCUE_RULES__MIN_AGE", "21")
    settings = load('ehr = "epic"\n[rules]\nretest_months = 24').settings
    assert (settings.ehr, settings.rules.min_age, settings.rules.retest_months) == ("oracle", 21, 24)
    assert glycue.Settings(ehr="epic").ehr == "epic"


@pytest.mark.parametrize(
    "text", ["https://a.example/r4, https://b.example", '["https://a.example/r4","https://b.example"]']
)
def test_a_list_in_a_variable(monkeypatch, text):
    monkeypatch.setenv("GLYCUE_FHIR_SERVERS", text)
    assert glycue.load_settings().fhir_servers == ("https://a.example/r4", "https://b.example")


def test_a_model_file_is_found_beside_the_settings_file(load, tmp_path):
    save_model(glycue.load_model("guangzhou-bn"), tmp_path / "ours.json")
    models = load('models = ["ours.json", "wells-refit"]').policy.models
    assert [model.id for model in models] == ["guangzhou-bn", "wells-refit"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fhir_server = []", "did you mean fhir_servers"),
        ('_env_file = "x"', "unknown setting"),
        ('[rules]\nehr = "epic"', "inside that table"),
        ('ehr = "cerner"', "'oracle'"),
        ('fhir_servers = ["http://ehr.example.org"]', "https"),
        ('fhir_servers = ["ehr.example.org"]', "base address"),
        ('cors_origins = ["*"]', "give an origin"),
        ('absent_sources = ["conditions"]', "must be one of"),
        ('models = ["wells"]', "wells-refit"),
        ("thresholds = { wells-refit = 30 }", "less than 1"),
        ("thresholds = { wells = 0.3 }", "no known model: wells"),
        ("look_back_months = { age = 3 }", "must be one of"),
        ('local_codes = [{ system = "a", code = "b", concept = "sugar" }]', "unknown concept"),
        ('local_codes = [{ system = "a", code = "b", concept = "hba1c", unit = "pints" }]', "unknown unit"),
        ("ehr = epic", "line 1"),
        (r'models = ["C:\Users\me\ours.json"]', "single quotes"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(glycue.GlycueError, match=message):
        load(text)


@pytest.mark.parametrize("name", ["RULES_RETEST_MONTHS", "RETEST_MONTHS", "ORDERS_HBA1C_CODE", "TIMEOUT"])
def test_a_variable_that_is_nearly_a_setting(monkeypatch, name):
    monkeypatch.setenv(f"GLYCUE_{name}", "12")
    with pytest.raises(glycue.SettingsError, match="did you mean"):
        glycue.load_settings()


def test_a_misspelt_variable_is_an_error_and_a_foreign_one_is_not(monkeypatch):
    monkeypatch.setenv("GLYCUE_SERVICE_HOST", "glycue")
    assert glycue.load_settings().fhir_servers == ()
    monkeypatch.setenv("GLYCUE_FHIR_SERVER", "https://ehr.example.org")
    with pytest.raises(glycue.SettingsError, match="did you mean GLYCUE_FHIR_SERVERS"):
        glycue.load_settings()


def test_a_huge_file_is_refused(load):
    with pytest.raises(glycue.SettingsError, match="over the limit of 4 MB"):
        load("#" * 2**22)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_in_another_encoding_is_told_so(tmp_path, encoding):
    (tmp_path / "glycue.toml").write_text('# Zoë\nehr = "epic"', encoding)
    with pytest.raises(glycue.SettingsError, match="not in UTF-8"):
        glycue.load_settings(tmp_path / "glycue.toml")
