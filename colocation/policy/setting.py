"""One setting of the policy. Its form field, its validation and its line in the docs all come from here."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from django_stubs_ext import StrOrPromise

from colocation.policy.sections import Section
from console.core.messages import gettext as _
from console.kube.objects import Object, dig


@dataclass(frozen=True)
class Setting:
    section: Section
    key: str
    """Dotted, inside its section's level or a node entry."""
    label: StrOrPromise
    default: Any = None
    hint: StrOrPromise = ""
    type: Literal["switch", "integer", "fraction", "choice"] = field(default="integer", kw_only=True)
    least: int = field(default=0, kw_only=True)
    most: int | None = field(default=100, kw_only=True)
    unit: StrOrPromise = field(default="%", kw_only=True)
    choices: tuple[str, ...] = field(default=(), kw_only=True)
    since: tuple[int, int] = field(default=(0, 0), kw_only=True)
    only_on_ack: bool = field(default=False, kw_only=True)

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.key.split("."))

    @property
    def name(self) -> str:
        """The name of the setting's form field."""
        return "-".join([self.section.key.removesuffix("-config"), *self.path])

    def within(self, scope: Object) -> Any:
        return dig(scope, *self.path)

    @property
    def allowed(self) -> str:
        match self.type:
            case "switch":
                return _("true or false")
            case "choice":
                return ", ".join(self.choices)
            case "fraction":
                return _("above 0, up to 1")
        return (_("%(least)d or more") if self.most is None else _("%(least)d to %(most)d")) % vars(self)

    def accepts(self, value: Any) -> bool:
        match self.type:
            case "switch":
                return isinstance(value, bool)
            case "choice":
                return value in self.choices
            case "fraction":
                return type(value) in (int, float) and 0 < value <= 1
        return type(value) is int and self.least <= value <= (2**31 - 1 if self.most is None else self.most)

    def from_text(self, text: str) -> Any:
        """What it cannot read stays text, for `accepts` to refuse."""
        text = text.strip().removesuffix("%").strip()
        if self.type == "switch":
            return {"true": True, "false": False, "": None}.get(text, text)
        try:
            value = text if self.type == "choice" else float(text) if self.type == "fraction" else int(text)
        except ValueError:
            return text or None
        return text if isinstance(value, float) and not math.isfinite(value) else None if value == "" else value
