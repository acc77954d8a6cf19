"""The service's settings: from options, then `FLOWGAUGE_*`, then a TOML file."""

import ipaddress
import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsError

from flowgauge.eval.metrics.policies import Probability
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import first_fault
from flowgauge.service.state.messages.base import SensorName
from flowgauge.service.state.names import DEFAULT_ADDRESS, IncidentFormat, is_loopback
from flowgauge.service.state.priorities import Priority

Right = Literal["read", "change", "feed"]
Secret = Annotated[SecretStr, Field(min_length=16)]
ImportPath = Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]  # package.module:name
TableSize = Annotated[int, Field(ge=1000, le=50_000_000)]

# These are read once, at the start. Any other setting can be reloaded.
_FIXED = """
listen tls_certificate tls_key state retention_days stored_connections summaries_mb alerts
alerts_mb alerts_kept classifier shadow_classifier max_flows follow interface filter sensor kafka
incidents incidents_format
""".split()  # noqa: SIM905


def _budget(value: object) -> Budget:
    return value if isinstance(value, Budget) else Budget.parse(str(value))


def _listed(value: object) -> object:
    """A list may be given as JSON, and a list of one as the item alone."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        return json.loads(value)
    return [value] if isinstance(value, str | Path) else value


def _networks(texts: list[str]) -> list[str]:
    items = (item for text in texts for item in text.replace(",", " ").split())
    return [str(ipaddress.ip_network(item, strict=False)) for item in items]


def _expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError as error:
        raise ValueError(f"there is no home folder for {path}") from error


def _web_address(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write it as https://HOST or http://HOST:PORT")
    return text.rstrip("/")


UserPath = Annotated[Path, AfterValidator(_expanded)]
Paths = Annotated[list[UserPath], NoDecode, BeforeValidator(_listed)]
Networks = Annotated[list[str], NoDecode, BeforeValidator(_listed), AfterValidator(_networks)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Token(_Section):
    """A named secret for the API, and what it may do."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    secret: Secret
    rights: set[Right] = {"read"}


class Recipient(_Section):
    """Where notifications go, and which. A bare URL takes the defaults."""

    url: SecretStr  # as Apprise reads it
    priority: Priority = "high"  # this one and above
    sensors: list[SensorName] = []  # none means all
    hosts: Networks = []  # none means all

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: object) -> object:
        return {"url": value} if isinstance(value, str) else value


class KafkaSettings(_Section):
    """The cluster that a group of workers shares."""

    bootstrap: str | None = None
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")] = "flowgauge"
    partitions: Annotated[int, Field(ge=1, le=1000)] = 6
    replication: Annotated[int, Field(ge=1)] | None = None  # by default up to 3
    partition_mb: Annotated[int, Field(ge=1)] = 2048  # of scores and dead letters
    sensor_alerts_mb: Annotated[int, Field(ge=1)] = 1024  # at once, and again each week
    session_seconds: Annotated[int, Field(ge=6, le=300)] = 10
    publish_scores: bool = False
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: UserPath | None = None
    certificate_file: UserPath | None = None
    key_file: UserPath | None = None

    @model_validator(mode="after")
    def _credentials_are_used(self) -> Self:
        if {self.security_protocol.startswith("SASL")} != {
            bool(self.username),
            bool(self.password),
        }:
            raise ValueError("a SASL security_protocol goes with a username and a password")
        if (self.ca_file or self.certificate_file) and not self.security_protocol.endswith("SSL"):
            raise ValueError("certificates need the security_protocol SSL or SASL_SSL")
        return self


class Config(BaseSettings):
    """Every setting. docs/service.md says what each is for."""

    listen: str = DEFAULT_ADDRESS
    public_url: Annotated[str, AfterValidator(_web_address)] | None = None  # for links
    allowed_hosts: list[str] = []
    token: Secret | None = None  # with every right
    tokens: list[Token] = []
    metric_hosts: Annotated[int, Field(ge=0, le=100)] = 10  # of each sensor, by address
    tls_certificate: UserPath | None = None
    tls_key: UserPath | None = None
    state: UserPath | None = None
    retention_days: Annotated[int, Field(ge=1, le=3650)] = 30
    stored_connections: Annotated[int, Field(ge=100)] = 2_000_000
    summaries_mb: Annotated[int, Field(ge=1)] = 4096
    least_free_mb: Annotated[int, Field(ge=0)] = 256
    upload_mb: Annotated[int, Field(ge=1)] = 1024
    alerts: UserPath | None = None
    alerts_mb: Annotated[int, Field(ge=1)] = 256
    alerts_kept: Annotated[int, Field(ge=1, le=1000)] = 8
    incidents: UserPath | None = None
    incidents_format: IncidentFormat = "flowgauge"
    every_alert: bool = False
    notify: Annotated[list[Recipient], NoDecode, BeforeValidator(_listed)] = []
    home: Networks = []  # none means the private ranges, and what the traffic shows
    names: bool = True
    assets: UserPath | None = None
    indicators: Paths = []
    detections: Paths = []
    model: UserPath | None = None
    classifier: ImportPath | None = None
    shadow_classifier: ImportPath | None = None
    threshold: Probability = 0.5
    finding_threshold: Probability = 0.5
    label_budget: Annotated[Budget, NoDecode, BeforeValidator(_budget)] = Budget(0, 100)
    max_flows: Annotated[TableSize, Field(le=600_000)] = 600_000
    max_channels: TableSize = 1_000_000
    max_hosts: TableSize = 65_536
    follow: Paths = []
    interface: str | None = None
    filter: str | None = None
    sensor: SensorName = "live"
    kafka: KafkaSettings = KafkaSettings()

    @classmethod
    def load(cls, file: Path | None = None, **options: Any) -> Self:
        """An option that is None or an empty tuple was not given."""
        try:
            stored = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
            environment = EnvSettingsSource(
                cls, env_prefix="FLOWGAUGE_", env_nested_delimiter="__", env_ignore_empty=True
            )
            return cls.checked(**_merged(_merged(stored, environment()), options))
        except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
            raise InputError(file, f"not TOML: {error}") from None
        except SettingsError as error:
            raise InputError("settings", f"{error}; write a list as JSON") from None

    @classmethod
    def checked(cls, /, **settings: Any) -> Self:
        """These alone, whatever the environment says."""
        try:
            return cls(**settings)
        except ValidationError as error:
            raise InputError("settings", first_fault(error)) from None

    def reloaded(self, wanted: Self) -> tuple[Self, list[str]]:
        """What a running service can take of those settings, and the names of what it cannot."""
        kept = {name: getattr(self, name) for name in _FIXED}
        refused = [name for name, value in kept.items() if getattr(wanted, name) != value]
        return self.checked(**dict(wanted) | kept), refused

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: Any, init_settings: Any, *_: Any, **__: Any
    ) -> Any:
        return (init_settings,)

    @property
    def state_folder(self) -> Path:
        """`state`, or else the user's own."""
        return self.state or platformdirs.user_state_path("flowgauge")

    @property
    def address(self) -> tuple[str, int]:
        """The host and port of `listen`."""
        parts = urlsplit(f"//{self.listen}")
        if not parts.hostname or parts.port is None:
            raise ValueError("write `listen` as HOST:PORT")
        return parts.hostname, parts.port

    @property
    def all_tokens(self) -> list[Token]:
        """`tokens`, and `token` under the name "operator"."""
        rights: set[Right] = {"read", "change", "feed"}
        own = [Token(name="operator", secret=self.token, rights=rights)] if self.token else []
        return own + self.tokens

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if not is_loopback(self.address[0]) and not self.all_tokens:
            raise ValueError(
                f"{self.listen} can be reached from other machines, so it needs a token: set "
                "FLOWGAUGE_TOKEN to a secret of at least 16 characters, or list `tokens`"
            )
        if self.incidents and self.incidents == self.alerts:
            raise ValueError("alerts and incidents need a file each")
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("tls_certificate and tls_key go together")
        return self


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(name, {}), dict):
            merged[name] = _merged(base.get(name, {}), value)
        elif value not in (None, ()):
            merged[name] = value
    return merged
