"""From the files or the zip that someone uploads to one plain zip. The same files always give the same bytes."""

import errno
import hashlib
import io
import re
import stat
import tempfile
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from console.core.messages import gettext as _
from console.core.problems import Refused, refusal
from ray_mgmt.create.uploads.zip_directory import MAX_DIRECTORY_BYTES, MAX_NAMES, has_too_many_names
from ray_mgmt.create.uploads.zip_names import in_doubt, name_of, printable
from raydeck.folder import MAX_BYTES, MAX_FILES, header_bytes
from raydeck.ignore_files import MAX_IGNORE_BYTES, IgnoreFileError, Ignores, LeftOut, folders_of, is_generated, summary

MIB = 2**20
LARGE_FILE = MIB
"""Larger ones are not compressed: they are seldom text, and each change to a project would compress them anew."""
_OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".7z", ".rar")
_PIECE_BYTES = 128 * 1024
_ENCRYPTED = 0x1
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError)

Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class Packed:
    file: IO[bytes]
    """A temporary one, for the caller to close."""
    listing: dict[str, str]
    """Each file's SHA-256, by its path."""
    left_out: list[LeftOut]


def pack(uploads: Iterable[tuple[str, IO[bytes]]], name_encoding: str = "") -> Packed:
    """A zip that comes alone is unpacked; beside other files it is one of them. Raises Refused."""
    with _refusing_bad_ignore_files():
        return _pack(list(uploads), name_encoding)


def pack_folder(upload: IO[bytes], unchanged: Callable[[set[str]], Mapping[str, Opener]] = lambda sent: {}) -> Packed:
    """From a zip of the working folder itself, and the files that `unchanged` gives for the paths that it holds."""
    with _refusing_bad_ignore_files(), _files_in(upload, "") as files:
        return _without_ignored({**_by_path(unchanged(set(files)).items()), **files})


def pack_packages(folder: IO[bytes] | None, modules: Mapping[str, IO[bytes]]) -> Packed:
    """From Ray's zip of a working folder and its `py_modules`: wheels by their paths, zips by the folders to unpack to.

    The working folder's ignore files do not reach the modules. They often list just what a build makes.
    """
    with _refusing_bad_ignore_files(), ExitStack() as opened:
        added: list[tuple[str, Opener]] = []
        for place, file in modules.items():
            inside = opened.enter_context(_files_in(file, "")) if place.endswith("/") else {"": partial(_rewound, file)}
            added += [(place + path, opener) for path, opener in inside.items()]
        return _without_ignored(opened.enter_context(_files_in(folder, "")) if folder else {}, _by_path(added))


def ignored_among(paths: Iterable[str], ignore_files: Mapping[str, bytes]) -> list[str]:
    """So that a browser need not read or send them. A folder's path ends with a slash."""
    with _refusing_bad_ignore_files():
        ignores = Ignores({_path(name): partial(io.BytesIO, content) for name, content in ignore_files.items()})
        return [path for path in paths if ignores.cause(_path(path) + "/" * path.endswith("/")) is not None]


@contextmanager
def _refusing_bad_ignore_files() -> Iterator[None]:
    try:
        yield
    except IgnoreFileError as error:
        causes = {
            "size": _("Together, the ignore files are past the limit of %(kib)d KiB."),
            "encoding": _("This line is not UTF-8 text. Save the file as UTF-8."),
            "pattern": _("“%(line)s” is not a pattern. Write folders with /."),
        }
        message = causes[error.cause] % {"kib": MAX_IGNORE_BYTES // 1024, "line": error.text}
        raise refusal("files", f"{printable(error.place)}: {message}", "ignore-file") from None


def _pack(named: list[tuple[str, IO[bytes]]], name_encoding: str) -> Packed:
    if len(named) == 1 and named[0][0].lower().endswith(_OTHER_ARCHIVES):
        raise _refusal(_("Only a zip is unpacked. Pack the folder as one, or upload its files."))
    if len(named) == 1 and named[0][0].lower().endswith(".zip"):
        with _files_in(named[0][1], name_encoding) as files:
            return _without_ignored(_unwrapped(files))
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
    with suppress(NotImplementedError, *_DAMAGED), _open_zip(upload) as archive:
        entries = {name_of(entry): entry for entry in archive.infolist() if not entry.is_dir()}
        files = {path: partial(_opened, archive, path, entry) for path, entry in entries.items()}
        own = Ignores(files)
        if ignored := next((path for path in files if own.cause(path) or beside.cause(path)), None):
            message = _(
                "%(name)s holds “%(path)s”, which its ignore files list. Upload the zip alone, or without that."
            )
            raise _refusal(message % {"name": name[:200], "path": ignored[:200]})


@contextmanager
def _files_in(upload: IO[bytes], name_encoding: str) -> Iterator[dict[str, Opener]]:
    try:
        with _open_zip(upload) as archive:
            entries = [(name_of(entry, name_encoding), entry) for entry in archive.infolist()]
            files = ((name, partial(_opened, archive, name, entry)) for name, entry in entries if name[-1:] != "/")
            yield _by_path(files)
    except NotImplementedError:
        raise _refusal(_("This zip uses a compression that cannot be read. Pack it with ordinary Deflate.")) from None
    except _DAMAGED as error:
        # The console's own disk is not the upload's fault.
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise _refusal(_("This is not a zip, or it is damaged or cut short.")) from None


def _open_zip(upload: IO[bytes]) -> zipfile.ZipFile:
    if has_too_many_names(upload):
        message = _(
            "This zip's list of files is past the limit of %(count)d names or %(mib)d MiB. "
            "Pack only what the job needs."
        )
        raise _refusal(message % {"count": MAX_NAMES, "mib": MAX_DIRECTORY_BYTES // MIB})
    return zipfile.ZipFile(upload)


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


def _by_path(sources: Iterable[tuple[str, Opener]]) -> dict[str, Opener]:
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


def _unwrapped(files: dict[str, Opener]) -> dict[str, Opener]:
    """Without the one folder around everything, unless that is a package to be imported by its name."""
    tops = {name.partition("/")[0] for name in files if not is_generated(name)}
    if len(tops) != 1 or (top := tops.pop()) in files:
        return files
    if f"{top}/__init__.py" in files and f"{top}/main.py" not in files:
        return files
    return {name.removeprefix(f"{top}/"): opener for name, opener in files.items()}


def _without_ignored(files: Mapping[str, Opener], always: Mapping[str, Opener] | None = None) -> Packed:
    """What is left out is never opened, and counts toward no limit."""
    ignores = Ignores(files)
    kept = dict(always or {})
    causes: dict[str, str] = {}
    for path, opener in files.items():
        if (cause := ignores.cause(path)) is None:
            kept.setdefault(path, opener)
        else:
            causes[path] = cause
        if len(kept) > MAX_FILES:
            break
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
    file = tempfile.SpooledTemporaryFile(MIB)  # noqa: SIM115 (the caller closes it)
    try:
        return Packed(file, _write_zip(kept, file), left_out)
    except BaseException:
        file.close()
        raise


def _refuse_doubtful(paths: list[str]) -> None:
    if doubtful := next(filter(in_doubt, paths), None):
        message = _(
            "The name “%(name)s” is in a local code page, and the zip does not say which. "
            "Upload it again with the encoding of its names, or pack it with UTF-8 names."
        )
        raise refusal("name_encoding", message % {"name": printable(doubtful[:200])}, "name-encoding")


def _write_zip(files: Mapping[str, Opener], target: IO[bytes]) -> dict[str, str]:
    """A piece at a time, since a small zip may unpack to any size. Returns the listing."""
    listing: dict[str, str] = {}
    bytes_left = MAX_BYTES
    with zipfile.ZipFile(target, "w") as archive:
        for name in sorted(files):
            _check_name(name, files)
            source, entry, digest = files[name](), zipfile.ZipInfo(name), hashlib.sha256()
            piece = source.read(LARGE_FILE + 1)
            entry.compress_type = zipfile.ZIP_STORED if len(piece) > LARGE_FILE else zipfile.ZIP_DEFLATED
            bytes_left -= header_bytes(name)
            with archive.open(entry, "w") as written:
                while (bytes_left := bytes_left - len(piece)) >= 0 and piece:
                    digest.update(piece)
                    written.write(piece)
                    piece = source.read(_PIECE_BYTES)
            if bytes_left < 0:
                message = _("This is past the limit of %(mib)d MiB. List data in .rayignore, and put it on a volume.")
                raise _refusal(message % {"mib": MAX_BYTES // MIB})
            listing[name] = digest.hexdigest()
    return listing


def _check_name(name: str, files: Mapping[str, Opener]) -> None:
    if any(len(step.encode()) > 255 or re.search(r"[\x00-\x1f]", step) for step in name.split("/")):
        raise _not_a_name(name)
    if any(folder.rstrip("/") in files for folder in folders_of(name)):
        raise _refusal(_("“%(name)s” is inside something that is also a file.") % {"name": name})


def _not_a_name(name: str) -> Refused:
    return _refusal(_("%(name)r cannot be the name of a file.") % {"name": name[:200]})


def _refusal(message: str) -> Refused:
    return refusal("files", printable(message), "upload")
