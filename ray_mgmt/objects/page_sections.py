"""The tabs, buttons and cards that features add to a Ray object's pages."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from ray_mgmt.objects.queries import RayObject

Slot = Literal["buttons", "menu", "cards"]
"""`buttons` and the `menu` of further actions are for those who may change the object; `cards` is on its first tab."""


@dataclass(frozen=True)
class Tab:
    name: str
    """Its path under the object's own; empty for the first."""
    label: StrOrPromise
    order: int
    shown: Callable[[RayObject], bool] = lambda ray: True


@dataclass(frozen=True)
class Section:
    template: str
    """It gets the page's context, and as `section_data` what `data` returns."""
    order: int
    data: Callable[[RayObject], Any] = lambda ray: True
    """From the database alone. If it returns None or anything empty, the section is left out."""


_tabs = [Tab("", _("Overview"), 0), Tab("logs", _("Logs"), 10), Tab("yaml", "YAML", 90)]
_sections: defaultdict[Slot, list[Section]] = defaultdict(list)


def add_tab(tab: Tab) -> None:
    _tabs.append(tab)
    _tabs.sort(key=lambda item: item.order)


def add(slot: Slot, section: Section) -> None:
    _sections[slot].append(section)
    _sections[slot].sort(key=lambda item: item.order)


def tabs_of(ray: RayObject) -> list[Tab]:
    return [tab for tab in _tabs if tab.shown(ray)]


def sections_of(ray: RayObject, slot: Slot) -> list[tuple[str, Any]]:
    return [(section.template, data) for section in _sections[slot] if (data := section.data(ray))]
