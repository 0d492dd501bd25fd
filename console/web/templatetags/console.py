"""The template tags and filters that all pages use."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django import template
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext_noop
from lucide.templatetags.lucide import lucide

from console.accounts.system_actors import actor_name
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube.quantities import parse_quantity
from console.web.forms.form import Input
from console.web.pages import panels, statuses
from console.web.pages.fragments import fragment

register = template.Library()
register.simple_tag(fragment)
register.filter(actor_name)
_UNITS = {
    86400: gettext_noop("%(count)dd"),
    3600: gettext_noop("%(count)dh"),
    60: gettext_noop("%(count)dm"),
    1: gettext_noop("%(count)ds"),
}


@register.simple_tag
@cache
def icon(name: str, classes: str = "") -> str:
    return lucide(name, **{"class": f"icon {classes}".strip(), "aria_hidden": "true"})  # type: ignore[arg-type]


@register.simple_tag
def status_badge(status: str, running_is_good: bool = False) -> SafeString:
    """“Running” is shown as busy, as for a job, or with `running_is_good` as healthy, as for an add-on."""
    label, tone = statuses.describe(status)
    tone = statuses.GOOD if running_is_good and status == "running" else tone
    dot = "status-dot status-dot-animated" if tone == statuses.BUSY else "status-dot"
    markup = '<span class="status status-{}" data-status="{}"><span class="{}"></span>{}</span>'
    return format_html(markup, tone, status, dot, label)


@register.simple_tag
def operation_badge(state: str) -> SafeString:
    """Not "Running", which beside "Install KubeRay" would read as if the add-on were."""
    return status_badge("in_progress" if state == "running" else state)


@register.inclusion_tag("forms/field.html")
def field(item: Input, rows: int = 6, readonly: bool = False) -> dict[str, Any]:
    return {"input": item, "rows": rows, "readonly": readonly}


@register.simple_block_tag(takes_context=True)
def filter_bar(context: template.RequestContext, content: SafeString, hint: str, label: str = "") -> SafeString:
    """A list's search box, and the filters in `content`. They read the live part again, and are kept in the URL."""
    given = {"request": context["request"], "others": content, "hint": hint, "label": label or hint}
    return render_to_string("partials/filter_bar.html", given)


@register.simple_block_tag
def empty_state(content: SafeString, symbol: str, title: str, text: str = "", classes: str = "") -> SafeString:
    """What stands in place of a list with nothing in it. `content` is what can be done about that."""
    given = {"symbol": symbol, "classes": classes, "title": title, "text": text, "action": content}
    return render_to_string("partials/empty_state.html", given)


@register.simple_tag(takes_context=True)
def panel(context: template.RequestContext, slot: panels.Slot) -> SafeString:
    return panels.render(slot, context["request"], context.get("cluster"))


@register.simple_tag
def narrow_to(*shown: Iterable[Any], subjects: str, effects: str = "", within: str = "") -> SafeString:
    """In a live part: hints about `subjects` matter only for these rows, or with one of `effects` in `within`."""
    uids = " ".join(row.uid for rows in shown for row in rows)
    markup = '<span hidden data-narrowed="{}" data-shows="{}" data-effects="{}" data-within="{}"></span>'
    return format_html(markup, subjects, uids, effects, within)


@register.simple_tag
def node_row(node: Any) -> SafeString:
    """Of a mirrored node."""
    values = {name: node.summary.get(name, "") for name in ("cpu", "memory", "gpus", "internal_ip", "version")}
    values |= {"uid": node.uid, "name": node.name, "status": node.status, "age": when(node.created_at)}
    return fragment("clusters/node_row.html", **values)


@register.simple_tag
def pod_row(pod: Any, logs_url: str, terminal_url: str) -> SafeString:
    """Of a mirrored pod. When one of many changes, only its row is rendered again."""
    values = {name: pod.summary.get(name, "") for name in ("ready_containers", "restarts", "ip", "node", "phase")}
    values |= {"uid": pod.uid, "name": pod.name, "status": pod.status, "age": when(pod.created_at)}
    return fragment("partials/pods.html#row", logs_url=logs_url, terminal_url=terminal_url, **values)


@register.simple_tag
def when(moment: datetime | str | None, style: str = "age") -> str:
    """`age`, `date` or `clock`. The browser keeps an age current and turns the others into local time."""
    if not moment:
        return "—"
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    text = _age(moment) if style == "age" else moment.strftime("%H:%M:%S" if style == "clock" else "%Y-%m-%d %H:%M:%S")
    return format_html('<time datetime="{}" data-style="{}">{}</time>', moment.isoformat(), style, text)


def _age(moment: datetime) -> str:
    seconds = max(int((timezone.now() - moment).total_seconds()), 0)
    size = next((size for size in _UNITS if seconds >= 2 * size), 1)
    return _(_UNITS[size]) % {"count": seconds // size}


@register.filter
def span(length: timedelta) -> str:
    """A duration in its two largest units, as in 2m 10s."""
    rest, units = int(length.total_seconds()), []
    for size in [size for size in _UNITS if size <= max(rest, 1)][:2]:
        count, rest = divmod(rest, size)
        units.append(_(_UNITS[size]) % {"count": count})
    return " ".join(units)


@register.filter
def has_warning(findings: Iterable[Finding]) -> bool:
    return any(finding.severity is Severity.WARNING for finding in findings)


@register.filter
def gibibytes(quantity: str) -> str:
    return f"{parse_quantity(quantity or 0) / 2**30:.1f} GiB"


@register.filter
def cores(amount: float | None) -> str:
    return "—" if amount is None else f"{round(amount, 3 if amount < 1 else 2):g}"


@register.filter
def size(amount: float | None) -> str:
    """A number of bytes, in MiB or GiB."""
    if amount is None:
        return "—"
    return f"{amount / 2**20:.0f} MiB" if 0 < amount < 2**30 else f"{round(amount / 2**30, 1):g} GiB"


@register.filter
def file_size(amount: float | None) -> str:
    """Django's `filesizeformat` also divides by 1024, but writes KB, MB and GB."""
    amount, unit = amount or 0, "B"
    for larger in ("KiB", "MiB", "GiB", "TiB"):
        if round(amount, 1) >= 1024:
            amount, unit = amount / 1024, larger
    return f"{round(amount, 1):g}\N{NO-BREAK SPACE}{unit}"


@register.filter
def lookup(mapping: dict[Any, Any] | str, key: Any) -> Any:
    return mapping.get(key) if isinstance(mapping, dict) else None


@register.filter
def status_label(status: str) -> str:
    return str(statuses.describe(status)[0])


@register.filter
def or_dash(value: Any) -> Any:
    """Unlike `default`, it leaves a zero alone."""
    return "—" if value is None or value == "" else value


@register.filter
def as_json(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
