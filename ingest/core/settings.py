"""The INGEST_* environment variables."""

import os
import re
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from ingest.core.errors import UsageError
from ingest.core.options import Names
from ingest.core.validation_errors import explain

_HTTP_URL = r"^https?://[^/\s]+"
_COPY_URL = r"^(ftps?|https?|s3)://[^/\s@?#]+(/[^\s?#]*)?$"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    broker_url: str | None = Field(default=None, repr=False)
    lake: str | None = None
    config: Path | None = None
    scratch_dir: Path = Field(default_factory=lambda: user_cache_path("ingest") / "scratch")
    scratch_limit: int | None = Field(default=None, gt=0)
    max_retries: int = Field(default=5, ge=0)
    max_retry_delay: float = Field(default=600, ge=0)
    read_timeout: float = Field(default=60, gt=0)
    min_speed: float = Field(default=256, ge=0)
    still_seconds: float = Field(default=3, ge=0)
    host_connections: int = Field(default=4, ge=1)
    lease_seconds: float = Field(default=7, ge=1)
    job_ttl: int = Field(default=7 * 86400, ge=1)
    log_format: Literal["text", "json"] | None = None
    api_token: SecretStr | None = None
    read_token: SecretStr | None = None
    sign_in_key: SecretStr | None = None
    root_path: str = Field(default="", pattern=r"^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?$")
    shown_columns: Names = ()
    flower_password: SecretStr | None = None
    flower_url: str = Field(default="http://localhost:5555/", pattern=_HTTP_URL)
    webhook_url: str | None = Field(default=None, pattern=_HTTP_URL, repr=False)
    webhook_secret: SecretStr | None = None
    notify_urls: SecretStr | None = None
    allowed_hosts: tuple[str, ...] = ()
    user_agent: str = Field(default="ingest", pattern=r"^[!-~]([ -~]*[!-~])?$")
    extra_ca_file: Path | None = None
    legacy_tls_hosts: tuple[str, ...] = ()
    max_unsized_bytes: int = Field(default=8 * 2**30, gt=0)
    datasus_url: str = Field(default="ftp://ftp.datasus.gov.br", pattern=r"^ftps?://[^/\s]+")
    sigtap_url: str | None = Field(default=None, pattern=r"^ftps?://[^/\s]+")
    datasus_fallbacks: tuple[str, ...] = ()
    ftp_proxy: SecretStr | None = None
    saude_url: str = Field(default="https://dadosabertos.saude.gov.br", pattern=_HTTP_URL)
    dadosgov_url: str = Field(default="https://dados.gov.br", pattern=_HTTP_URL)
    dadosgov_token: SecretStr | None = None
    demas_url: str = Field(default="https://apidadosabertos.saude.gov.br", pattern=_HTTP_URL)
    origin_keys: SecretStr | None = None
    s3_source_url: str | None = Field(default=None, pattern=_HTTP_URL)
    ckan_url: str | None = Field(default=None, pattern=_HTTP_URL)
    ckan_token: SecretStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_environment(cls, given: dict[str, object]) -> dict[str, object]:
        """pydantic-settings would add half again to the time that a web app takes to import us."""
        found = {name: os.environ.get(f"INGEST_{name.upper()}") for name in cls.model_fields}
        return {name: value for name, value in found.items() if value} | given

    @field_validator("allowed_hosts", "legacy_tls_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, value: object) -> object:
        return value.lower().replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("datasus_fallbacks", mode="before")
    @classmethod
    def _split_urls(cls, value: object) -> object:
        urls = value.replace(",", " ").split() if isinstance(value, str) else value
        if isinstance(urls, list) and not all(re.match(_COPY_URL, url) for url in urls):
            raise ValueError(
                "each copy must be an ftp://, ftps://, http://, https:// or s3:// address, with "
                "no login or query. A login goes in ~/.netrc"
            )
        return urls


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problems = explain(error.errors(), lambda name: f"INGEST_{name.upper()}")
        raise UsageError(f"{problems} Correct it, or unset it for the default.") from None
