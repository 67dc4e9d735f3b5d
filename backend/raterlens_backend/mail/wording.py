"""The texts of messages and of delivery errors, in the current language. A message holds links, and never a result."""

from dataclasses import dataclass

from babel.dates import format_date

from raterlens.language import _, get_locale
from raterlens_backend.accounts.links import OneTimeLink
from raterlens_backend.storage.mail_tables import MailError, MailKind


@dataclass(frozen=True)
class MailContent:
    kind: MailKind
    recipient_name: str
    release_title: str  # "" unless it is a notice
    page_url: str
    password_link: OneTimeLink | None


def format_subject(content: MailContent) -> str:
    return {
        "invitation": _("Your account for teaching evaluations"),
        "password-reset": _("Set a new password for Raterlens"),
        "test": _("Test message from Raterlens"),
        "release": _("Your evaluation results: {title}"),
        "department-release": _("Evaluation results of your department: {title}"),
        "correction": _("Corrected evaluation results: {title}"),
    }[content.kind].format(title=content.release_title)


def format_body(content: MailContent) -> str:
    greeting = _("Hello {name},").format(name=content.recipient_name) if content.recipient_name else _("Hello,")
    introduction = {
        "invitation": _("You have been given an account in Raterlens, where teaching evaluations are published."),
        "password-reset": _("A new password was requested for your account in Raterlens."),
        "test": _("This test shows that Raterlens can send mail. Its links lead to this address:"),
        "release": _("Your reports for “{title}” are ready. Sign in to read them:"),
        "department-release": _("Your department's reports for “{title}” are ready. Sign in to read them:"),
        "correction": _("The reports for “{title}” have been corrected. Sign in to read the new version:"),
    }[content.kind].format(title=content.release_title)
    paragraphs = [greeting, introduction]
    if content.kind not in ("invitation", "password-reset"):
        paragraphs.append(content.page_url)
    if link := content.password_link:
        expiry = f"{format_date(link.expires_at, 'long', get_locale())}, {link.expires_at:%H:%M} UTC"
        paragraphs += [
            _("Choose it here:") if content.kind == "password-reset" else _("First set up your account here:"),
            link.url,
            _("This link works once, until {time}. Do not pass it on.").format(time=expiry),
        ]
    if content.kind == "password-reset":
        paragraphs.append(_("If you did not ask for this, ignore this message. Your password then stays as it is."))
    return "\n\n".join(paragraphs) + "\n"


def describe_mail_error(reason: MailError, smtp_code: int | None) -> str:
    text = {
        "connection": _("The mail server could not be reached, or ended the connection."),
        "certificate": _("The mail server's certificate is not trusted, has expired or is for another host."),
        "tls": _("No encrypted connection to the mail server could be made."),
        "authentication": _("The mail server refused the user name or password."),
        "sender": _("The mail server refused the sender."),
        "recipient": _("The mail server refused the recipient's address."),
        "message": _("The mail server refused the message."),
        "account-closed": _("The account was disabled."),
        "link-revoked": _("Its link had expired, or was no longer needed."),
        "release-withdrawn": _("The release was withdrawn."),
        "restored": _("It was waiting when the backup was made, and may have been sent since."),
    }[reason]
    return f"{text} (SMTP {smtp_code})" if smtp_code else text
