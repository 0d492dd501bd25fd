"""Recognising the pip requirements that work only on the machine where they were written."""

import re

_FROM_FILE = re.compile(r"([\w.-]+(?:\[[\w, -]*\])?) *@ *file:(\S+).*")
# Where conda's packages are built. `pip freeze` names that folder as a package's origin.
_BUILD_FOLDER = re.compile(
    r"/(conda-bld|feedstock_root|croot)/|_\d{10,}/work(/|\Z)|.[^/]/work\Z"
    r"|\A/*([A-Za-z]:|tmp/build|private/var|var/folders|Users|AppleInternal)/"
)
_EXPORTED = re.compile(r"([\w.-]+)=(\d[\w.!+]*)=[\w.]+")
_PATH_OPTION = r"(?:-[rce]|--requirement|--constraint|--editable)[\s=]*+"
# After an option, anything but an absolute path, a variable, an address or `name @ address`.
_RELATIVE_PATH = re.compile(
    rf"""{_PATH_OPTION}(?!["']?[/$]|[\w+]+:[/@]|git\+|[^@]*@)|["']?\.|\w[\w.-]*(/[\w.\[\],/-]*|\.whl|\.tar\.gz)\Z"""
)
_OWN_PROJECT = re.compile(r"""(?:(?:-e|--editable)[\s=]*)?["']?\./?(?:\[[\w, -]*\])?["']?""")


def conda_package(line: str) -> str:
    """The requirement that a line of `pip freeze` in a conda environment, or of `conda list --export`, stands for.

    Empty for any other line. A wheel in the image or on a volume is a real file.
    """
    if exported := _EXPORTED.fullmatch(line):
        return f"{exported[1]}=={exported[2]}"
    found = _FROM_FILE.fullmatch(line[:1000])
    return found[1] if found and _BUILD_FOLDER.search(found[2]) else ""


def is_relative_path(line: str) -> bool:
    """Ray runs pip in an empty folder, so it finds no such file."""
    return bool(_RELATIVE_PATH.match(line[:1000]))


def is_own_project(line: str) -> bool:
    """As `-e .` is."""
    return bool(_OWN_PROJECT.fullmatch(line[:1000]))
