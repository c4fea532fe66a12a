"""Telling live sources from files, and keeping their passwords out of logs and results."""

import re

GSTREAMER_PREFIX = "gst:"
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_SECRETS = (
    # To the last @, since people leave @, / and # in passwords unescaped.
    (re.compile(r"(?<=://).*@"), "***@"),
    (re.compile(r"(://[^?\s]*\?)\S+"), r"\1***"),
    (re.compile(r"(?i)((?:password|passwd|pwd|pass|passphrase|user-pw|token)=)[^\s&]+"), r"\1***"),
    # An RTMP address ends in its stream key.
    (re.compile(r"(?i)(rtmps?://[^/\s]+/[^/\s]+/)\S+"), r"\1***"),
)


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def is_device(source: str) -> bool:
    return source.startswith(("/dev/video", "/dev/v4l/"))


def is_live(source: str) -> bool:
    return source.startswith(GSTREAMER_PREFIX) or is_url(source) or is_device(source)


def without_secrets(text: str) -> str:
    if "://" in text or text.startswith(GSTREAMER_PREFIX):
        for pattern, replacement in _SECRETS:
            text = pattern.sub(replacement, text)
    return text
