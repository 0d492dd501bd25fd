"""The add-ons on offer, each defined by its chart, versions, settings and uninstall rules."""

from addons.catalog.definition import Addon
from addons.catalog.koordinator import KOORDINATOR
from addons.catalog.kuberay import KUBERAY
from addons.catalog.volcano import VOLCANO
from console.core.messages import gettext as _
from console.core.problems import Missing

CATALOG: dict[str, Addon] = {addon.name: addon for addon in [KUBERAY, KOORDINATOR, VOLCANO]}


def find_addon(name: str) -> Addon:
    if name not in CATALOG:
        message = _("There is no add-on called “%(name)s”. There is: %(known)s.")
        raise Missing(message % {"name": name, "known": ", ".join(CATALOG)})
    return CATALOG[name]
