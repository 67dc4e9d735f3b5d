"""A real SMTP server on the loopback interface, with TLS, authentication and scripted replies."""

import asyncio
import logging
import ssl
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from email.message import EmailMessage
from ipaddress import ip_address
from pathlib import Path

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from raterlens_backend.settings import MailSettings

HOST = "127.0.0.1"
SMTP_USER, SMTP_PASSWORD = "raterlens", "correct-smtp-password"
PUBLIC_URL = "https://ratings.example.org"

logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd warns about its own deprecated attribute


@dataclass(frozen=True)
class ReceivedMail:
    recipients: list[str]
    message: EmailMessage

    @property
    def text(self) -> str:
        return self.message.get_content().replace("\r\n", "\n")

    @property
    def links(self) -> list[str]:
        return [line for line in self.text.splitlines() if line.startswith("http")]


class SmtpServer:
    """The server. `start` after `stop` reuses the port, which simulates an outage."""

    def __init__(self, directory: Path, security: str = "starttls", certificate_address: str = HOST) -> None:
        self.security, self.port, self.connection_count = security, 0, 0
        self.received: list[ReceivedMail] = []
        self.sender_replies: list[str | None] = []  # for the next MAIL commands; None accepts
        self.recipient_replies: dict[str, str] = {}  # by address
        self.data_reply = "250 OK"
        self.stall_after: int | None = None  # the number of messages after which DATA gets no reply
        self.is_stalled = threading.Event()
        self.certificate_path = write_certificate(directory / f"smtp-{certificate_address}.pem", certificate_address)

    def get_settings(self, public_url: str = PUBLIC_URL) -> dict[str, str]:
        """Return the settings that use this server, as keyword arguments for `run_server` or `MailSettings`."""
        return {
            "smtp_host": HOST,
            "smtp_port": str(self.port),
            "smtp_security": self.security,
            "smtp_user": SMTP_USER,
            "smtp_password": SMTP_PASSWORD,
            "smtp_ca_file": str(self.certificate_path),
            "mail_from": "Evaluation Office <office@example.org>",
            "public_url": public_url,
        }

    def configure_store(self, store, **overrides) -> None:
        store.settings.mail_settings = MailSettings(**self.get_settings() | overrides)

    def start(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate_path)
        self._loop = asyncio.new_event_loop()
        implicit_context = context if self.security == "tls" else None
        listening = self._loop.create_server(lambda: self._accept(context), HOST, self.port, ssl=implicit_context)
        self._listener = self._loop.run_until_complete(listening)
        self.port = self._listener.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._loop.is_closed():
            return
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._listener.close()
        for task in (tasks := asyncio.all_tasks(self._loop)):
            task.cancel()
        if tasks:
            self._loop.run_until_complete(asyncio.wait(tasks))
        self._loop.close()

    def __enter__(self) -> "SmtpServer":
        self.start()
        return self

    def __exit__(self, *_exception) -> None:
        self.stop()

    async def handle_MAIL(self, _server, _session, envelope, address, _options) -> str:  # noqa: N802
        if self.sender_replies and (reply := self.sender_replies.pop(0)):
            return reply
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, _server, _session, envelope, address, _options) -> str:  # noqa: N802
        if address in self.recipient_replies:
            return self.recipient_replies[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope) -> str:  # noqa: N802
        if self.stall_after == len(self.received):
            self.is_stalled.set()
            await asyncio.Event().wait()
        if self.data_reply.startswith("250"):
            message = message_from_bytes(envelope.content, policy=policy.default)
            self.received.append(ReceivedMail(envelope.rcpt_tos, message))
        return self.data_reply

    def _accept(self, context: ssl.SSLContext) -> SMTP:
        self.connection_count += 1
        uses_starttls = self.security == "starttls"
        return SMTP(
            self,
            hostname="localhost",
            tls_context=context if uses_starttls else None,
            require_starttls=uses_starttls,
            auth_required=uses_starttls,
            auth_require_tls=uses_starttls,  # aiosmtpd does not detect implicit TLS
            authenticator=_check_credentials,
            loop=self._loop,
        )


@pytest.fixture
def smtp_server(tmp_path) -> Iterator[SmtpServer]:
    """A running server that requires STARTTLS and authentication."""
    with SmtpServer(tmp_path) as server:
        yield server


def write_certificate(path: Path, address: str) -> Path:
    """Write a self-signed certificate for the IP `address`, with its key, to `path`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Test SMTP server")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), critical=False)
    pem = serialization.Encoding.PEM
    key_bytes = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + key_bytes)
    return path


def _check_credentials(_server, _session, _envelope, _mechanism, credentials) -> AuthResult:
    return AuthResult(success=tuple(credentials) == (SMTP_USER.encode(), SMTP_PASSWORD.encode()), handled=False)
