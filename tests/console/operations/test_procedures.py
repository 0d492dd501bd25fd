from importlib import import_module
from pkgutil import walk_packages

from console.operations.procedures import PROCEDURES, Procedure


def test_every_procedure_is_registered_by_its_app():
    """A worker knows only those."""
    packages = map(import_module, ["console", "addons", "colocation", "ray_mgmt"])
    names = [found.name for package in packages for found in walk_packages(package.__path__, f"{package.__name__}.")]
    values = [value for name in names for value in vars(import_module(name)).values()]
    assert {value.kind for value in values if type(value) is Procedure} == set(PROCEDURES)
