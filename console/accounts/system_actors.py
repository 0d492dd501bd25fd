"""What pages call those who act without being a user. Records, the API and exports hold the English names."""

from django_stubs_ext import StrOrPromise

from console.core.messages import gettext_lazy as _

SYSTEM_ACTORS: dict[str, StrOrPromise] = {
    "[code saving]": _("[code saving]"),
    "[command line]": _("[command line]"),
    "[identity provider]": _("[identity provider]"),
    "[idle suspension]": _("[idle suspension]"),
    "[isolation]": _("[isolation]"),
    "[log saving]": _("[log saving]"),
    "[pod security]": _("[pod security]"),
    "[port forward]": _("[port forward]"),
    "[queueing]": _("[queueing]"),
    "[quotas]": _("[quotas]"),
    "[reclaimed capacity]": _("[reclaimed capacity]"),
    "[sandbox]": _("[sandbox]"),
    "[schedules]": _("[schedules]"),
    "[start-up]": _("[start-up]"),
    "[unknown]": _("[unknown]"),
}


def actor_name(name: str) -> str:
    """In the active language. A username stays as it is."""
    return str(SYSTEM_ACTORS.get(name, name))
