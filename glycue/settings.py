"""A site's settings, from a TOML file and GLYCUE_* variables. The variables win."""

import os
from collections.abc import Collection, Mapping
from datetime import date
from difflib import get_close_matches
from io import BytesIO, TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic_settings
from msgspec import structs
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from glycue.cards.card import SelectionBehavior
from glycue.cards.orders import DiagnosisCodes, OrderCodes
from glycue.chart.facts import SOURCE_LABELS
from glycue.chart.terminology import LocalCode, Text
from glycue.ehr.addresses import BaseUrl, canonical
from glycue.ehr.issuers import Issuer
from glycue.ehr.presets import ORACLE_ISSUER, EhrName
from glycue.ehr.registrations import Origin, Registration
from glycue.errors import SettingsError
from glycue.fhir_mappers.sources import ALWAYS_ASKED
from glycue.files import parse_toml, read_limited
from glycue.models.model import Model
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.assessment import Priority
from glycue.screening.groups import Group, with_built_in_groups
from glycue.screening.policy import Rules
from glycue.screening.quiet import QUIET_DAYS

CONFIG_VARIABLE = "GLYCUE_CONFIG"
MOST_SETTINGS_BYTES = 4 * 2**20
_PREFIX = "GLYCUE_"


def _listed(value: object) -> object:
    """A list, which a variable gives as a,b or as ["a", "b"]."""
    if not isinstance(value, str):
        return value
    return [item for part in value.strip("[] ").split(",") if (item := part.strip("\"' "))]


def _optional_source(key: str) -> str:
    if key not in SOURCE_LABELS or key in ALWAYS_ASKED:
        raise ValueError(f"must be one of {', '.join(key for key in SOURCE_LABELS if key not in ALWAYS_ASKED)}")
    return key


def _dated_predictor(name: str) -> str:
    dated = [name for name, predictor in PREDICTORS.items() if predictor.look_back or name == "height"]
    if name not in dated:
        raise ValueError(f"must be one of {', '.join(dated)}")
    return name


PublicUrl = Annotated[BaseUrl, AfterValidator(lambda url: url.rstrip("/").removesuffix("/cds-services"))]
QuietDays = Annotated[dict[Text, Annotated[int, Field(ge=0, le=3650)]], AfterValidator(QUIET_DAYS.__or__)]
OptionalSource = Annotated[str, AfterValidator(_optional_source)]
DatedPredictor = Annotated[str, AfterValidator(_dated_predictor)]
Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2999, 12, 31))]
_LIST = BeforeValidator(_listed)


class Settings(BaseSettings):
    """A site's settings, each of which is described in docs/settings.md."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    profile: Literal["us", "hong-kong", "china"] = "us"
    models: Annotated[tuple[str, ...], NoDecode, _LIST] = ()
    thresholds: dict[str, Annotated[float, Field(gt=0, lt=1)]] = {}
    diabetes_model: str = "routine-ehr-diabetes"
    guideline: Literal["uspstf", "ada", "hk-framework", "none"] | None = None
    cards_from: Priority = Priority.NORMAL
    groups: Annotated[dict[Text, Group], BeforeValidator(with_built_in_groups)] = Field(
        default={}, validate_default=True
    )
    use_race: bool = True
    rules: Rules = Rules()
    look_back_months: dict[DatedPredictor, Annotated[int, Field(ge=1, le=1200)]] = {}
    local_codes: tuple[LocalCode, ...] = ()
    orders: OrderCodes = OrderCodes()
    diagnoses: DiagnosisCodes = DiagnosisCodes()

    ehr: EhrName = "standard"
    fhir_servers: Annotated[tuple[BaseUrl, ...], NoDecode, _LIST] = ()
    fetch_timeout: float = Field(default=2.0, gt=0, le=60)
    absent_sources: Annotated[tuple[OptionalSource, ...] | None, NoDecode, _LIST] = None
    selection_behavior: SelectionBehavior | None = None
    cors_origins: Annotated[tuple[Origin, ...], NoDecode, _LIST] = ()
    as_of: Day | None = None

    issuers: tuple[Issuer, ...] = ()
    smart: tuple[Registration, ...] = ()
    public_url: PublicUrl | None = None
    development_without_authentication: bool = False
    database_url: SecretStr | None = None
    monitor_password: Annotated[SecretStr, Field(min_length=16)] | None = None
    metrics_token: Annotated[SecretStr, Field(min_length=32)] | None = None
    silent: bool = False
    quiet_days: QuietDays = QUIET_DAYS

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if bool(self.issuers) != bool(self.public_url):
            raise ValueError(
                "issuers and public_url go together: without an issuer Glycue would answer anyone, and without its "
                "public address it cannot tell that a token is meant for it"
            )
        if self.issuers and self.development_without_authentication:
            raise ValueError("development_without_authentication cannot be set once issuers are listed")
        if self.issuers and self.fhir_servers:
            raise ValueError("with issuers, list fhir_servers under the issuer that may name them")
        if len({issuer.iss for issuer in self.issuers}) < len(self.issuers):
            raise ValueError("an issuer is listed twice")
        for issuer in self.issuers:
            if not issuer.tenants and (self.ehr == "oracle" or issuer.iss.rstrip("/") == ORACLE_ISSUER):
                raise ValueError(
                    f"list your own tenants under the issuer {issuer.iss}: Oracle signs for all its customers as one "
                    "issuer, so any of them would be let in"
                )
        if len({canonical(each.iss) for each in self.smart}) < len(self.smart):
            raise ValueError("an iss is listed twice under smart")
        return self

    @property
    def database(self) -> str | None:
        return self.database_url.get_secret_value() if self.database_url else None

    @property
    def unused_predictors(self) -> tuple[str, ...]:
        return () if self.use_race else ("race",)


class _FileSettings(Settings):
    """Settings whose arguments come from a file, so that the environment overrides them."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(path: str | PathLike[str] | None = None) -> Settings:
    """The settings from this file, or else the one that GLYCUE_CONFIG names, and from the environment."""
    path = path or os.environ.get(CONFIG_VARIABLE)
    _refuse_misspelt_variables()
    try:
        return _FileSettings(**(_read(Path(path)) if path else {}))
    except ValidationError as invalid:
        problems = [
            f"  {'.'.join(map(str, error['loc'])) or 'access'}: {_explain(error)}" for error in invalid.errors()
        ]
        raise SettingsError("\n".join(["The settings are invalid:", *problems])) from None
    except pydantic_settings.SettingsError as invalid:
        raise SettingsError(f"A {_PREFIX} variable is not valid JSON: {invalid}") from None


def with_site_threshold(model: Model, settings: Settings) -> Model:
    """The model as the site runs it. A site's thresholds are risks, and so mean nothing for a score."""
    threshold = settings.thresholds.get(model.id) if model.gives == "risk" else None
    return structs.replace(model, threshold=threshold) if threshold else model


def threshold_settings(thresholds: Mapping[str, float]) -> list[str]:
    """The lines of a settings file that set these models' thresholds."""
    keys = {name: f'"{name}"' if "." in name else name for name in thresholds}
    return [f"thresholds.{keys[name]} = {value:g}" for name, value in thresholds.items()]


def hidden_inputs(without: Collection[str] | None) -> Collection[str]:
    """The predictors to hide from a model: those named, or else those that the site's settings turn off."""
    return load_settings().unused_predictors if without is None else without


def _read(path: Path) -> dict[str, Any]:
    try:
        text = TextIOWrapper(BytesIO(read_limited(path, MOST_SETTINGS_BYTES)), "utf-8-sig").read()
        values = parse_toml(text)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error}") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not in UTF-8. Save it again in that encoding.") from None
    except (ValueError, RecursionError) as error:
        hint = ". A path with backslashes goes in single quotes." if "\\" in text else ""
        raise SettingsError(f"Cannot read {path} as TOML: {error}{hint}") from None
    # pydantic-settings would take a key such as _env_file for an instruction to itself.
    if private := [key for key in values if key.startswith("_")]:
        raise SettingsError(f"The settings are invalid:\n  {private[0]}: unknown setting")
    if isinstance(models := _listed(values.get("models")), list):
        # The path of a model file is relative to the settings file.
        values["models"] = [str(path.parent / str(name)) if str(name).endswith(".json") else name for name in models]
    if str(values.get("diabetes_model")).endswith(".json"):
        values["diabetes_model"] = str(path.parent / values["diabetes_model"])
    for table, key in (("issuers", "jwks_file"), ("smart", "key_file")):
        for entry in entries if isinstance(entries := values.get(table), list) else ():
            if isinstance(entry, dict) and key in entry:
                entry[key] = path.parent / str(entry[key])
    return values


def _explain(error: Any) -> str:
    if error["type"] != "extra_forbidden":
        return str(error["msg"]).removeprefix("Value error, ")
    close = get_close_matches(
        str(error["loc"][-1]),
        [
            *Settings.model_fields,
            *Rules.model_fields,
            *Issuer.model_fields,
            *Registration.model_fields,
            *Group.model_fields,
        ],
        n=1,
    )
    if close == [error["loc"][-1]]:
        return "this setting does not belong here; a key after a [table] line is inside that table"
    return "unknown setting" + (f"; did you mean {close[0]}?" if close else "")


def _refuse_misspelt_variables() -> None:
    """Refuses near misses only: Kubernetes sets other GLYCUE_* variables for any service of this name."""
    rules = [f"rules__{name}" for name in Rules.model_fields]
    known = [*Settings.model_fields, *rules, "config"]
    for variable in os.environ:
        name = variable.removeprefix(_PREFIX).lower()
        if not variable.startswith(_PREFIX) or name.partition("__")[0] in known:
            continue
        related = [setting for setting in known if name.startswith(f"{setting}_") or setting.endswith(f"_{name}")]
        if close := get_close_matches(name, known, 1, 0.8) or related:
            hint = f"did you mean {_PREFIX}{close[0].upper()}? Two underscores go between a table and its key."
            raise SettingsError(f"{variable} is not a setting; {hint}")
