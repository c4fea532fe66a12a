"""Telling live sources from files, and keeping their passwords out of logs and results."""

import re

GSTREAMER_PREFIX = "gst:"
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# The last word of a name such as user-pw, proxy-pw or access_token.
_SECRET_NAME = (
    r"(?:pwd?|passw(?:or)?d|passphrase|(?<![a-z])pass|token|secret|(?:[-_]|api)key"
    r"|extra-headers|cookies)"
)
# A value ends at a pipeline's next property or element, or where a message goes on to its cause.
_VALUE = r"""(?:"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|\\.|(?!\s!|\s[\w-]+\s*=|:\s).)+"""
_WORD = r"(?:(?!:\s)\S)+"
# Each one's group is a secret. They also fit mistyped addresses, which errors quote, and those
# that were taken for a path and so lost a slash.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        # To the last @, since people leave @, / and # in passwords unescaped.
        r"[a-z0-9]{2}:[/\\]+(.*)@",
        r":(?![/\\=\s])(\S*)@",
        rf"[a-z0-9]{{2}}:/[^?\s]*\?({_WORD})",
        rf"{_SECRET_NAME}\s*=\s*({_VALUE})",
        # An RTMP address ends in its stream key.
        rf"rtmp[a-z]*:/+[^/\s]+/[^/\s]+/({_WORD})",
    )
]


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def is_device(source: str) -> bool:
    return source.startswith(("/dev/video", "/dev/v4l/"))


def is_live(source: str) -> bool:
    return source.startswith(GSTREAMER_PREFIX) or is_url(source) or is_device(source)


def shown_name(source: str) -> str:
    return without_secrets(source) if is_live(source) else source


def without_secrets(text: str) -> str:
    """All are found before any is hidden, since one may hold the mark by which another is found."""
    spans = sorted(match.span(1) for pattern in _SECRETS for match in pattern.finditer(text))
    shown, position = "", 0
    for start, end in spans:
        if start > position:
            shown += f"{text[position:start]}***"
        position = max(position, end)
    return shown + text[position:]
