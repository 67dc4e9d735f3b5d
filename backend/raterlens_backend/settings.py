"""Server settings, each read from an environment variable RATERLENS_<NAME>."""

from email.errors import HeaderParseError
from email.headerregistry import Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    Field,
    FilePath,
    PrivateAttr,
    SecretStr,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from raterlens.errors import InputError
from raterlens.language import Language
from raterlens.validation_messages import describe_validation_error

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
PublicUrl = Annotated[str, Field(pattern=r"^https?://[^/?#@\s]+/?$")]


class EnvironmentSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RATERLENS_", env_ignore_empty=True)

    @classmethod
    def from_environment(cls, **overrides: Any) -> Self:
        """Read the settings from the environment, with `overrides` taking precedence.

        Invalid settings raise an InputError that names the variables but not their values, which may be secrets.
        """
        try:
            return cls(**overrides)
        except ValidationError as error:
            message_parts = []
            for problem in error.errors():
                message_parts += [f"RATERLENS_{str(name).upper()}:" for name in problem["loc"][:1]]
                message_parts.append(describe_validation_error(problem))
            raise InputError(" ".join(message_parts)) from None
        except SettingsError:  # raised when parsing a list fails, and allowed_hosts is the only list
            raise InputError('RATERLENS_ALLOWED_HOSTS: Write it as JSON, like ["ratings.example.org"].') from None


class MailSettings(EnvironmentSettings):
    smtp_host: str | None = Field(
        None, pattern=r"^([\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*)$"
    )  # None: no mail
    smtp_security: Literal["starttls", "tls", "none"] = "starttls"
    smtp_port: int | None = Field(None, ge=1, le=65535)  # None: the standard port of `smtp_security`
    # smtplib encodes credentials as ASCII.
    smtp_user: str | None = Field(None, pattern=r"^[ -~]+$")
    smtp_password: SecretStr | None = None
    smtp_ca_file: FilePath | None = None  # None: the system's certificate authorities
    smtp_timeout_seconds: float = Field(30, gt=0, le=600)
    mail_from: str | None = None
    mail_language: Language | None = None  # for accounts that have never signed in
    keep_mail_days: float = Field(90, ge=7, le=36_500)
    public_url: PublicUrl | None = None

    @property
    def is_enabled(self) -> bool:
        return self.smtp_host is not None

    @field_validator("mail_from")
    @classmethod
    def _validate_sender(cls, sender: str | None) -> str | None:
        if sender is not None:
            parse_sender(sender)
        return sender

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if not self.smtp_host:
            return self
        if not (self.mail_from and self.public_url):
            raise ValueError("RATERLENS_SMTP_HOST needs RATERLENS_MAIL_FROM and RATERLENS_PUBLIC_URL")
        if bool(self.smtp_user) != bool(self.smtp_password):
            raise ValueError("Set both RATERLENS_SMTP_USER and RATERLENS_SMTP_PASSWORD, or neither")
        if self.smtp_password and not self.smtp_password.get_secret_value().isascii():
            raise ValueError("RATERLENS_SMTP_PASSWORD must consist of ASCII characters")
        if self.smtp_security == "none" and self.smtp_host not in LOOPBACK_HOSTS:
            raise ValueError("RATERLENS_SMTP_SECURITY=none is allowed only if RATERLENS_SMTP_HOST is localhost")
        return self


class Settings(EnvironmentSettings):
    data_dir: Path = user_data_path("raterlens")
    database_url: str | None = Field(None, repr=False)  # None: SQLite in the data directory
    redis_url: str | None = Field(None, repr=False)  # None: `serve` starts a private Redis
    allowed_hosts: list[Annotated[str, StringConstraints(to_lower=True)]] = ["localhost", "127.0.0.1", "::1"]
    keep_uploads_days: float = Field(7, gt=0)
    lease_seconds: float = Field(30, ge=2)
    scratch_dir: Path | None = None  # None: in the data directory
    min_free_megabytes: float = Field(200, ge=0)
    max_unfinished_analyses: int = Field(50, ge=1)
    worker_megabytes: int | None = Field(None, gt=0)  # None: the memory of the machine or container
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["info", "warning", "error"] = "warning"
    _mail_settings: MailSettings = PrivateAttr(default_factory=MailSettings.from_environment)

    @property
    def mail_settings(self) -> MailSettings:
        """Not a field, because each field is an environment variable of its own."""
        return self._mail_settings

    @mail_settings.setter
    def mail_settings(self, settings: MailSettings) -> None:
        self._mail_settings = settings


def parse_sender(sender: str) -> Address:
    """Parse `sender`, which is `address` or `Name <address>`. Raise ValueError if it is neither."""
    name, _bracket, address = sender.strip().removesuffix(">").rpartition("<")
    try:
        if address.isascii() and "@" in address:
            return Address(name.strip().strip('"'), addr_spec=address)
    except (ValueError, IndexError, HeaderParseError):
        pass
    raise ValueError("Write it like office@example.org or Evaluation Office <office@example.org>")
