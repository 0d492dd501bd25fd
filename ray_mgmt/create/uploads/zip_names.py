"""The name of a file in a zip, by what the zip states about its encoding."""

import re
import struct
import zipfile
import zlib
from collections.abc import Iterator

from django.utils.translation import gettext_lazy as _

ENCODINGS = {
    "gbk": _("Simplified Chinese (GBK)"),
    "cp950": _("Traditional Chinese (Big5)"),
    "cp932": _("Japanese (Shift JIS)"),
    "cp949": _("Korean (949)"),
    "cp437": _("United States (437)"),
    "cp850": _("Western European (850)"),
    "cp852": _("Central European (852)"),
    "cp866": _("Cyrillic (866)"),
    "utf-8": "UTF-8",
}
"""What the uploader can name for a zip that does not say: Windows writes its language's OEM code page."""

_UTF8_FLAG = 0x800
_UNICODE_PATH_FIELD = 0x7075
_UNIX, _MACOS = 3, 19
_UNDECODED = re.compile("[\udc80-\udcff]")


def name_of(entry: zipfile.ZipInfo, encoding: str = "") -> str:
    """Bytes whose meaning is in doubt stay as surrogates, since that matters only if the file is kept."""
    # `filename` will not do: from Python 3.12 it may already come from the extra field.
    name = entry.orig_filename
    if not entry.flag_bits & _UTF8_FLAG:
        written = name.encode("cp437")
        name = _unicode_path(entry, written) or written.decode(encoding or _implied(entry, written), "surrogateescape")
    # In GBK, Big5 and Shift JIS a backslash can be the second half of a character.
    return name if in_doubt(name) else name.replace("\\", "/")


def in_doubt(name: str) -> bool:
    return bool(_UNDECODED.search(name))


def printable(name: str) -> str:
    return _UNDECODED.sub("?", name)


def _unicode_path(entry: zipfile.ZipInfo, written: bytes) -> str:
    """The name in Info-ZIP's extra field, or "". Its checksum fails if a program has renamed the file since."""
    header = struct.pack("<BL", 1, zlib.crc32(written))
    for kind, content in _extra_fields(entry.extra):
        if kind == _UNICODE_PATH_FIELD and content.startswith(header):
            # An empty one says that the ordinary name is UTF-8.
            return (content.removeprefix(header) or written).decode()
    return ""


def _extra_fields(extra: bytes) -> Iterator[tuple[int, bytes]]:
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        yield kind, extra[4 : 4 + size]
        extra = extra[4 + size :]


def _implied(entry: zipfile.ZipInfo, written: bytes) -> str:
    """macOS and Linux write UTF-8 without the flag."""
    as_utf8 = written.decode(errors="surrogateescape")
    signed = entry.create_system == _MACOS or (entry.create_system == _UNIX and not _may_be_chinese(as_utf8))
    return "utf-8" if signed and not in_doubt(as_utf8) else "ascii"


def _may_be_chinese(as_utf8: str) -> bool:
    """Windows' own tar also signs its zips as Unix, and some of its GBK is valid UTF-8 of two bytes a letter."""
    return max(as_utf8, default="") < "\u0800" and "\ufffd" not in as_utf8.encode().decode("gb2312", "replace")
