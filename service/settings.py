"""All settings, gathered from a TOML file, then the environment, then flags."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, cast

from pydantic import AfterValidator, Field, ValidationError, create_model, model_validator
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from .engine.settings import EngineSettings
from .notices import Fatal
from .options import ONE_OR_MORE, Duration, describe, merged
from .payloads import TopicFilter
from .state.settings import StateSettings
from .transport.settings import BrokerSettings, Endpoint
from .web.settings import HttpSettings

Tree = dict[str, Any]


def _check_device(topic_filter: str) -> str:
    if "#" in topic_filter:
        raise ValueError('it gives the first levels of a topic, up to the one that names the device, as in "site/+/+"')
    return topic_filter


class ClusterSettings(Endpoint):
    """With no url, there is no cluster."""

    PORTS: ClassVar = {"nats": 4222, "tls": 4222}

    name: str = Field("planish", pattern=r"^[a-zA-Z0-9_-]{1,32}$")
    devices: Annotated[tuple[Annotated[TopicFilter, AfterValidator(_check_device)], ...] | None, ONE_OR_MORE] = None
    partitions: int = Field(16, ge=1, le=1024)
    replicas: int = Field(3, ge=1, le=5)
    lease: Annotated[Duration, Field(ge=2)] = 6
    snapshot_interval: Duration = 300
    stream_bytes: int = Field(1 << 30, ge=1 << 20)


class Settings(EngineSettings):
    broker: BrokerSettings = BrokerSettings()
    state: StateSettings = StateSettings()
    http: HttpSettings = HttpSettings()
    cluster: ClusterSettings = ClusterSettings()

    @model_validator(mode="after")
    def _cluster_needs_a_broker(self) -> Self:
        if self.cluster.url and not self.broker.url:
            raise ValueError("a cluster's workers share one MQTT broker: name it with --broker or broker.url")
        return self


def load(config: Path | None = None, flags: Tree | None = None, serves: bool = True) -> Settings:
    """Flags that are None were not given. Raises Fatal with a message that names each fault.

    A command that `serves` no page needs no token for it, so it leaves [http] out.
    """
    given = merged(merged(_from_file(config), _from_environment()), flags or {})
    return validated({key: value for key, value in given.items() if serves or key != "http"})


def validated(given: Tree) -> Settings:
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise Fatal(describe(error)) from None


def _from_file(config: Path | None) -> Tree:
    try:
        return tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    except OSError as error:
        raise Fatal(f"cannot read {config}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Fatal(f"{config} is not UTF-8 text, which TOML must be: save it again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise Fatal(f"{config} is not valid TOML: {error}") from None


class _Environment(EnvSettingsSource):
    """PLANISH_BROKER__PASSWORD sets `password` under `[broker]`. A list or table is written as JSON."""

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        return json.loads(value) if value.startswith(("[", "{")) else value


def _from_environment() -> Tree:
    fields = cast(type[BaseSettings], create_model("Fields", __base__=(Settings, BaseSettings)))
    try:
        return _Environment(fields, env_prefix="PLANISH_", env_nested_delimiter="__", env_ignore_empty=True)()
    except SettingsError as error:
        raise Fatal(f"{error}: in the environment, a list or table is written as JSON") from None
