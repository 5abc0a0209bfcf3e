"""The multipart messages that cloud-init reads."""

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from email.message import Message

Part: TypeAlias = "Message"


def text_part(text: str, subtype: str, filename: str = "") -> Part:
    """`subtype` is what follows `text/` in its content type."""
    from email.mime.text import MIMEText

    part = MIMEText(text, _one_line(subtype), "us-ascii" if text.isascii() else "utf-8")
    _name(part, filename)
    return part


def parts_of(text: str) -> list[Part]:
    """None, unless it is a multipart message. Each keeps its type and its headers, such as `Merge-Type`."""
    from email import message_from_string

    message = message_from_string(text)
    return [_in_ascii(part) for part in message.walk() if not part.is_multipart()] if message.is_multipart() else []


def multipart(parts: Iterable[Part]) -> str:
    from email.mime.multipart import MIMEMultipart

    parts = list(parts)
    # A boundary that follows from the parts cannot occur in them, and the same parts give the same message.
    digest = hashlib.sha256(ascii([(part.items(), part.get_payload()) for part in parts]).encode()).hexdigest()
    return MIMEMultipart(boundary=f"==============={int(digest, 16) % 10**19:019}==", _subparts=parts).as_string()


def _in_ascii(part: Part) -> Part:
    """cloud-init garbles any other character that is not encoded."""
    if not (text := str(part.get_payload())).isascii():
        del part["Content-Transfer-Encoding"]
        part.set_payload(text, "utf-8")
    if not (filename := part.get_filename("")).isascii():
        _name(part, filename)
    return part


def _name(part: Part, filename: str) -> None:
    if filename:
        del part["Content-Disposition"]
        part.add_header("Content-Disposition", "attachment", filename=_one_line(filename))


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
