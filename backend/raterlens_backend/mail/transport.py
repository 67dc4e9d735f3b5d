"""Connect to the SMTP server with verified TLS, and classify its failures."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from raterlens_backend.settings import MailSettings
from raterlens_backend.storage.mail_tables import MailError

DEFAULT_PORTS = {"starttls": 587, "tls": 465, "none": 25}


class DeliveryError(Exception):
    """A failure to send. It omits the text of the server's reply, which may quote the message."""

    def __init__(self, reason: MailError, smtp_code: int | None = None) -> None:
        super().__init__(reason, smtp_code)
        self.reason = reason
        self.smtp_code = smtp_code if smtp_code and 200 <= smtp_code < 600 else None

    @property
    def affects_all_messages(self) -> bool:
        """Whether the cause is the server or the settings. With code 421, the server has closed the connection."""
        return self.reason not in ("recipient", "message") or self.smtp_code == 421

    @property
    def is_permanent(self) -> bool:
        return not self.affects_all_messages and (self.smtp_code or 0) >= 500


@contextmanager
def open_smtp_connection(settings: MailSettings) -> Iterator[smtplib.SMTP]:
    """Yield an encrypted and authenticated connection, as far as `settings` ask for that, or raise DeliveryError."""
    host, port = settings.smtp_host or "", settings.smtp_port or DEFAULT_PORTS[settings.smtp_security]
    with _convert_errors("connection"):
        context = ssl.create_default_context(cafile=settings.smtp_ca_file)
        if settings.smtp_security == "tls":
            client: smtplib.SMTP = smtplib.SMTP_SSL(host, port, timeout=settings.smtp_timeout_seconds, context=context)
        else:
            client = smtplib.SMTP(host, port, timeout=settings.smtp_timeout_seconds)
    with closing(client):
        if settings.smtp_security == "starttls":
            with _convert_errors("tls"):
                client.starttls(context=context)
        if settings.smtp_user and settings.smtp_password:
            with _convert_errors("authentication"):
                client.login(settings.smtp_user, settings.smtp_password.get_secret_value())
        yield client
        with suppress(OSError):
            client.quit()


def send_message(client: smtplib.SMTP, sender: str, recipient: str, content: bytes) -> None:
    """Send `content` to the one address `recipient`, or raise DeliveryError."""
    with _convert_errors("message"):
        client.sendmail(sender, [recipient], content)


@contextmanager
def _convert_errors(refusal_reason: MailError) -> Iterator[None]:
    """Convert network and SMTP errors to DeliveryError. A refusal of no more specific type gets `refusal_reason`."""
    try:
        yield
    except ssl.SSLCertVerificationError:
        raise DeliveryError("certificate") from None
    except ssl.SSLError:
        raise DeliveryError("tls") from None
    except smtplib.SMTPServerDisconnected:
        raise DeliveryError("connection") from None
    except smtplib.SMTPSenderRefused as error:
        raise DeliveryError("sender", error.smtp_code) from None
    except smtplib.SMTPRecipientsRefused as error:
        ((smtp_code, _reply),) = error.recipients.values()
        raise DeliveryError("recipient", smtp_code) from None
    except smtplib.SMTPException as error:
        raise DeliveryError(refusal_reason, getattr(error, "smtp_code", None)) from None
    except OSError:
        raise DeliveryError("connection") from None
