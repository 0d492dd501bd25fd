"""From the files or the zip that someone uploads to one plain zip. The same files always give the same bytes."""

import io
import re
import stat
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from console.core.messages import gettext as _
from console.core.problems import Refused
from ray_mgmt.create.drafts.edit import refusal
from ray_mgmt.create.uploads.ignore_files import Ignores, LeftOut, folders_of, is_generated, summary
from ray_mgmt.create.uploads.zip_names import in_doubt, name_of, printable

MIB = 2**20
MAX_PACKED = 10 * MIB
# Ray sends a working folder on without compression, and takes up to 100 MiB.
MAX_UNPACKED = 80 * MIB
MAX_FILES = 5000
_OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".7z", ".rar")
_ENCRYPTED = 0x1
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError)

_Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class Packed:
    content: bytes
    left_out: list[LeftOut]


def pack(uploads: Iterable[tuple[str, IO[bytes]]], name_encoding: str = "") -> Packed:
    """A zip that comes alone is unpacked; beside other files it is one of them. Raises Refused."""
    named = list(uploads)
    if len(named) == 1 and named[0][0].lower().endswith(_OTHER_ARCHIVES):
        raise _refusal(_("Only a zip is unpacked. Pack the folder as one, or upload its files."))
    if len(named) == 1 and named[0][0].lower().endswith(".zip"):
        return _repacked(named[0][1], name_encoding)
    files = _by_path((name, partial(_rewound, file)) for name, file in named)
    beside = Ignores(files)
    for name, file in named:
        if beside.cause(_path(name)) is None:
            _refuse_ignored_inside(name, file, beside)
    return _without_ignored(files)


def _refuse_ignored_inside(name: str, upload: IO[bytes], beside: Ignores) -> None:
    """A zip beside other files is sent as it is, so nothing can be left out of it."""
    if not (name.lower().endswith(".zip") and zipfile.is_zipfile(upload)):
        return
    # Whether a damaged one is of any use is for the job to find out.
    with suppress(NotImplementedError, *_DAMAGED), zipfile.ZipFile(upload) as archive:
        entries = {name_of(entry): entry for entry in archive.infolist() if not entry.is_dir()}
        files = {path: partial(_opened, archive, path, entry) for path, entry in entries.items()}
        own = Ignores(files)
        if ignored := next((path for path in files if own.cause(path) or beside.cause(path)), None):
            message = _(
                "%(name)s holds “%(path)s”, which its ignore files list. Upload the zip alone, or without that."
            )
            raise _refusal(message % {"name": name[:200], "path": ignored[:200]})


def _repacked(upload: IO[bytes], name_encoding: str) -> Packed:
    try:
        with zipfile.ZipFile(upload) as archive:
            entries = [(name_of(entry, name_encoding), entry) for entry in archive.infolist()]
            files = ((name, partial(_opened, archive, name, entry)) for name, entry in entries if name[-1:] != "/")
            return _without_ignored(_unwrapped(_by_path(files)))
    except NotImplementedError:
        raise _refusal(_("This zip uses a compression that cannot be read. Pack it with ordinary Deflate.")) from None
    except _DAMAGED:
        raise _refusal(_("This is not a zip, or it is damaged or cut short.")) from None


def _rewound(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return file


def _opened(archive: zipfile.ZipFile, name: str, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & _ENCRYPTED:
        raise _refusal(_("This zip has a password. Pack it without one."))
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise _refusal(_("“%(name)s” is a symbolic link. Pack the file that it leads to.") % {"name": name})
    # Python cannot unpack the others a piece at a time, so their size could not be held to the limit.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError
    return archive.open(entry)


def _by_path(sources: Iterable[tuple[str, _Opener]]) -> dict[str, _Opener]:
    named = [(_path(name), opener) for name, opener in sources]
    for path, count in Counter(path for path, _opener in named).items():
        if count > 1 and not is_generated(path):
            raise _refusal(_("“%(name)s” is there twice.") % {"name": path})
    return dict(named)


def _path(name: str) -> str:
    # macOS stores é as two characters, and code that opens the file spells it with one.
    steps = [step for step in unicodedata.normalize("NFC", name).split("/") if step not in ("", ".")]
    if not steps or ".." in steps or re.match(r"/|[A-Za-z]:/", name):
        raise _refusal(_("“%(name)s” would land outside the job's folder.") % {"name": name[:200]})
    if len(name) > 1000:
        raise _not_a_name(name)
    return "/".join(steps)


def _unwrapped(files: dict[str, _Opener]) -> dict[str, _Opener]:
    """Without the one folder around everything, unless that is a package to be imported by its name."""
    tops = {name.partition("/")[0] for name in files if not is_generated(name)}
    if len(tops) != 1 or (top := tops.pop()) in files:
        return files
    if f"{top}/__init__.py" in files and f"{top}/main.py" not in files:
        return files
    return {name.removeprefix(f"{top}/"): opener for name, opener in files.items()}


def _without_ignored(files: Mapping[str, _Opener]) -> Packed:
    """What is left out is never opened, and counts toward no limit."""
    ignores = Ignores(files)
    kept: dict[str, _Opener] = {}
    causes: dict[str, str] = {}
    for path, opener in files.items():
        if (cause := ignores.cause(path)) is None:
            kept[path] = opener
        else:
            causes[path] = cause
        if len(kept) > MAX_FILES:
            raise _refusal(_("This is past the limit of %(count)d files.") % {"count": MAX_FILES})
    left_out = summary(causes, kept)
    # Under its true name, a `!` in the ignore file might have kept it.
    _refuse_doubtful([*kept, *(item["path"] for item in left_out if item["ignore_file"])])
    if not kept:
        message = _("Every file of this upload is left out by %(file)s.")
        blamed = next(filter(None, causes.values()), "")
        raise _refusal(message % {"file": blamed} if blamed else _("There is no file in this upload."))
    for item in left_out:
        item["path"], item["ignore_file"] = printable(item["path"]), printable(item["ignore_file"])
    return Packed(_packed(_read(kept)), left_out)


def _refuse_doubtful(paths: list[str]) -> None:
    if doubtful := next(filter(in_doubt, paths), None):
        message = _(
            "The name “%(name)s” is in a local code page, and the zip does not say which. "
            "Upload it again with the encoding of its names, or pack it with UTF-8 names."
        )
        raise refusal("name_encoding", message % {"name": printable(doubtful[:200])}, "name-encoding")


def _read(files: Mapping[str, _Opener]) -> dict[str, bytes]:
    contents: dict[str, bytes] = {}
    bytes_left = MAX_UNPACKED
    for name, opener in files.items():
        if any(len(step.encode()) > 255 or re.search(r"[\x00-\x1f]", step) for step in name.split("/")):
            raise _not_a_name(name)
        if any(folder.rstrip("/") in files for folder in folders_of(name)):
            raise _refusal(_("“%(name)s” is inside something that is also a file.") % {"name": name})
        contents[name] = opener().read(bytes_left + 1)
        bytes_left -= len(contents[name])
        if bytes_left < 0:
            raise _refusal(_("Unpacked, this is past the limit of %(mib)d MiB.") % {"mib": MAX_UNPACKED // MIB})
    return contents


def _packed(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
            if packed.tell() > MAX_PACKED:
                break
    if packed.tell() > MAX_PACKED:
        message = _("Zipped, this is past the limit of %(mib)d MiB. Put data on a volume, or the code at a URL.")
        raise _refusal(message % {"mib": MAX_PACKED // MIB})
    return packed.getvalue()


def _not_a_name(name: str) -> Refused:
    return _refusal(_("%(name)r cannot be the name of a file.") % {"name": name[:200]})


def _refusal(message: str) -> Refused:
    return refusal("files", printable(message), "upload")
