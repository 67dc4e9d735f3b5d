"""Build the message of an outbox row at the time of sending."""

from dataclasses import dataclass
from datetime import timedelta
from email.charset import QP, Charset
from email.header import Header
from email.mime.nonmultipart import MIMENonMultipart
from email.policy import compat32
from email.utils import format_datetime, make_msgid, quote

from sqlalchemy.orm import Session

from raterlens.language import speaking
from raterlens_backend.accounts.credentials import issue_credential
from raterlens_backend.accounts.links import OneTimeLink, renew_link
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.mail.wording import MailContent, format_body, format_subject
from raterlens_backend.settings import MailSettings, parse_sender
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.mail_tables import Mail, MailError
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.tables import get_utc_now

MAX_HEADER_TEXT_LENGTH = 200


@dataclass(frozen=True)
class Envelope:
    sender: str
    recipient: str
    content: bytes


def compose_message(
    session: Session, settings: MailSettings, account_settings: AccountSettings, mail: Mail
) -> Envelope | MailError:
    """Return the message of `mail`, or the reason to cancel it. Commit `session` before sending, to store its link."""
    account = session.get(Account, mail.account_id)
    if account is None or account.state in ("disabled", "removed"):
        return "account-closed"
    release = session.get(Release, mail.release_id) if mail.release_id else None
    if mail.release_id and (release is None or release.withdrawn_at):
        return "release-withdrawn"
    base_url = (settings.public_url or "").rstrip("/")
    link = None
    if mail.kind in ("invitation", "password-reset"):
        if (link := renew_link(session, mail.credential_id, base_url)) is None:
            return "link-revoked"
    elif release and account.state == "invited":
        link = _create_invitation_link(session, account_settings, mail, base_url)
    title = _format_single_line(release.title) if release else ""
    content = MailContent(mail.kind, _format_single_line(account.name), title, base_url + mail.path, link)
    with speaking(account.language or settings.mail_language or "en"):
        return _build_envelope(settings, account.email, content)


def _create_invitation_link(
    session: Session, settings: AccountSettings, mail: Mail, base_url: str
) -> OneTimeLink | None:
    """Return a new link for the notice `mail`, reusing the credential of an earlier attempt if it is still valid."""
    if link := renew_link(session, mail.credential_id, base_url):
        return link
    credential, _secret = issue_credential(
        session, mail.account_id, "password-link", timedelta(settings.invitation_days)
    )
    session.flush()
    mail.credential_id = credential.id
    return renew_link(session, credential.id, base_url)


def _build_envelope(settings: MailSettings, recipient: str, content: MailContent) -> Envelope:
    # The API of EmailMessage is not used, because it decodes anything in a name that looks like an encoded word.
    sender = parse_sender(settings.mail_from or "")
    message = MIMENonMultipart("text", "plain")
    message["From"] = _format_mailbox(sender.display_name, sender.addr_spec)
    message["To"] = _format_mailbox(content.recipient_name, recipient)
    message["Subject"] = _encode_header_text(format_subject(content))
    message["Date"] = format_datetime(get_utc_now())
    # Each attempt has its own id. A client that dropped a repeated message would drop the only valid link.
    message["Message-ID"] = make_msgid(domain=sender.domain)
    message["Auto-Submitted"] = "auto-generated"
    charset = Charset("utf-8")
    charset.body_encoding = QP
    message.set_payload(format_body(content), charset)
    return Envelope(sender.addr_spec, recipient, message.as_bytes(policy=compat32.clone(linesep="\r\n")))


def _format_mailbox(name: str, address: str) -> str:
    if not name:
        return address
    return f'"{quote(name)}" <{address}>' if _is_plain_text(name) else f"{_encode_header_text(name)} <{address}>"


def _encode_header_text(text: str) -> str:
    return text if _is_plain_text(text) else Header(text, "utf-8", header_name="Subject").encode()


def _is_plain_text(text: str) -> bool:
    return text.isascii() and "=?" not in text


def _format_single_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:MAX_HEADER_TEXT_LENGTH]
