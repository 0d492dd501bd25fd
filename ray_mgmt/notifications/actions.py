"""What administrators do to channels, and what anyone does to their own and their teams' subscriptions."""

import uuid
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone, translation

from console.accounts.access import Access
from console.accounts.models import Team, User
from console.accounts.roles import Role
from console.cluster_management.members import missing_namespaces, no_such_namespace
from console.core.messages import gettext as _
from console.core.problems import Missing, Refused, refusal
from console.database.locks import atomic_with_lock
from console.sealed import Sealed
from console.web.api.etags import editing
from ray_mgmt.notifications import transports
from ray_mgmt.notifications.delivery import note_attempt
from ray_mgmt.notifications.models import (
    Channel,
    ChannelKind,
    Delivery,
    DeliveryState,
    MailServer,
    Subscription,
    Topic,
)
from ray_mgmt.notifications.recipients import access_of, channels_for

MOST_SUBSCRIPTIONS = 50
SHORTEST_SECRET = 16
FIELDS_OF_KIND: dict[str, tuple[str, ...]] = {
    ChannelKind.EMAIL: ("host", "port", "security", "username", "password", "sender"),
    ChannelKind.SLACK: ("url",),
    ChannelKind.DINGTALK: ("url", "secret"),
    ChannelKind.FEISHU: ("url", "secret"),
    ChannelKind.WECOM: ("url",),
    ChannelKind.WEBHOOK: ("url", "secret"),
}
_SECRETS = ("url", "secret", "password")
_USUAL_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_LOCK = "notifications"


def all_channels(access: Access) -> QuerySet[Channel]:
    access.require(Role.ADMINISTRATOR)
    return Channel.objects.select_related("user", "team")


def usable_channels(access: Access) -> QuerySet[Channel]:
    """Those on which the caller may subscribe, for themselves or for a team."""
    assert access.user
    channels = Channel.objects.all() if access.is_administrator else channels_for(access.user)
    return channels.select_related("user", "team")


def find_channel(access: Access, name: str) -> Channel:
    if channel := all_channels(access).filter(name=name).first():
        return channel
    raise Missing(_("There is no channel called “%(name)s”.") % {"name": name})


def public_values(channel: Channel) -> dict[str, Any]:
    """Its settings, without the secrets."""
    owner = {"user": str(channel.user or ""), "team": str(channel.team or "")}
    return {"name": channel.name, "kind": channel.kind, **owner, **channel.mail_server}


def create_channel(access: Access, values: Mapping[str, Any], console_url: str) -> Channel:
    access.require(Role.ADMINISTRATOR)
    with atomic_with_lock(_LOCK):
        if Channel.objects.filter(name=values["name"]).exists():
            raise refusal("name", _("There is already a channel with this name."), "name-taken")
        channel = Channel(name=values["name"], kind=values["kind"], console_url=console_url)
        _apply(channel, values)
        access.audit("channel.create", channel.name, after=public_values(channel) | {"host": channel.host})
    return channel


def change_channel(
    access: Access, channel: Channel, values: Mapping[str, Any], console_url: str, revision: str = ""
) -> Channel:
    """A secret that is left out stays, unless the address changes. What waits for a retry is sent at once."""
    access.require(Role.ADMINISTRATOR)
    with editing(_LOCK, revision, lambda: find_channel(access, channel.name).revision):
        channel = find_channel(access, channel.name)
        before = public_values(channel)
        channel.console_url, channel.revision = console_url, channel.revision + 1
        _apply(channel, values)
        replaced = [name for name in _SECRETS if values.get(name)]
        after = public_values(channel) | {"host": channel.host, "replaced": replaced}
        access.audit("channel.change", channel.name, before=before, after=after)
        # One that a worker is sending has the lease of its channel.
        resting = Delivery.objects.filter(channel=channel, state=DeliveryState.WAITING)
        resting.exclude(due_at=F("channel__busy_until")).update(due_at=timezone.now())
    return channel


def delete_channel(access: Access, channel: Channel) -> None:
    """Its subscriptions and deliveries go too."""
    access.require(Role.ADMINISTRATOR)
    with transaction.atomic():
        subscriptions = [str(item) for item in channel.subscriptions.select_related("user", "team")]
        access.audit("channel.delete", channel.name, before=public_values(channel) | {"subscriptions": subscriptions})
        channel.delete()


def _apply(channel: Channel, values: Mapping[str, Any]) -> None:
    allowed = {"name", "kind", "user", "team", *FIELDS_OF_KIND[channel.kind]}
    for name in sorted(values.keys() - allowed):
        if values[name]:
            raise refusal(name, _("A channel of this kind has no such setting."))
    _set_owner(channel, values)
    if channel.is_email:
        _set_mail_server(channel, values)
    else:
        _set_address(channel, values)
    settings = ["user", "team", "mail_server", "credentials", "console_url", "revision"]
    channel.save(update_fields=settings if channel.pk else None)


def _set_owner(channel: Channel, values: Mapping[str, Any]) -> None:
    if "user" in values:
        channel.user = User.objects.filter(username=values["user"]).first()
        if values["user"] and channel.user is None:
            raise refusal("user", _("There is no such user."))
    if "team" in values:
        channel.team = Team.objects.filter(name=values["team"]).first()
        if values["team"] and channel.team is None:
            raise refusal("team", _("There is no such team."))
    if channel.user and channel.team:
        raise refusal("team", _("Choose either a user or a team."))


def _set_mail_server(channel: Channel, values: Mapping[str, Any]) -> None:
    before, given = channel.mail_server, {**channel.mail_server, **values}
    for name in ("host", "sender"):
        if not given.get(name):
            raise refusal(name, _("A channel of this kind needs this."), "required")
    security, username = given.get("security", "starttls"), given.get("username", "")
    port = given.get("port") or _USUAL_PORTS[security]
    after = MailServer(host=given["host"], port=port, security=security, username=username, sender=given["sender"])
    channel.mail_server = after
    if not username and values.get("password"):
        raise refusal("username", _("A password needs a username."), "required")
    if not username or values.get("password"):
        channel.credentials = Sealed.of({"password": values.get("password", "")})
    # Or an edit could send the stored password to another server.
    elif any(before.get(name) != after.get(name) for name in ("host", "port", "security", "username")):
        raise refusal("password", _("Give the password for this server and username."), "required")


def _set_address(channel: Channel, values: Mapping[str, Any]) -> None:
    url, secret = values.get("url", ""), values.get("secret", "")
    if channel.pk and not url:
        if not secret:
            return
        url = channel.credentials.open()["url"]
    if not url:
        raise refusal("url", _("A channel of this kind needs this."), "required")
    if channel.kind == ChannelKind.SLACK and not transports.SLACK_URL.fullmatch(url):
        raise refusal(
            "url", _("Paste an incoming webhook's address, such as https://hooks.slack.com/services/T0/B0/X0.")
        )
    if channel.kind == ChannelKind.WEBHOOK and len(secret) < SHORTEST_SECRET:
        message = _("Give a secret of %(count)d characters or more. `openssl rand -hex 32` makes one.")
        raise refusal("secret", message % {"count": SHORTEST_SECRET})
    channel.credentials = Sealed.of({"url": url, "secret": secret})


def send_test(access: Access, channel: Channel, to: str = "") -> transports.SendError | None:
    """At once, from this process. A mail goes to `to`, or else to the caller."""
    access.require(Role.ADMINISTRATOR)
    to = (to or (access.user.email if access.user else "")) if channel.is_email else ""
    if channel.is_email and not to:
        raise refusal("to", _("You have no e-mail address. Say where the test should go."), "required")
    access.audit("channel.test", channel.name, after={"to": to} if to else None)
    sending = transports.start_sending(
        transports.Message(str(uuid.uuid4()), channel, [], translation.get_language(), to)
    )
    try:
        error = sending.result(transports.TIMEOUT_SECONDS)
    except TimeoutError:
        error = transports.timed_out()
    note_attempt(channel, error)
    return error


def teams_of(access: Access) -> QuerySet[Team]:
    """Those whose subscriptions the caller may manage."""
    return Team.objects.all() if access.is_administrator else Team.objects.filter(members=access.user)


def visible_subscriptions(access: Access) -> QuerySet[Subscription]:
    every = Subscription.objects.select_related("user", "team", "channel__team", "cluster")
    return every if access.is_administrator else every.filter(Q(user=access.user) | Q(team__in=teams_of(access)))


def find_subscription(access: Access, id: int) -> Subscription:
    if subscription := visible_subscriptions(access).filter(pk=id).first():
        return subscription
    raise Missing(_("There is no such subscription."))


def subscribe(access: Access, values: Mapping[str, Any]) -> Subscription:
    """For the caller, or for the team that `values` names."""
    team = teams_of(access).filter(name=values["team"]).first()
    if values["team"] and team is None:
        raise refusal("team", _("There is no such team, or you are not in it."))
    holder = team or access.user
    assert holder
    subscription = Subscription(
        user=None if team else access.user,
        team=team,
        channel=_channel_for(access, holder, values["channel"]),
        topics=[topic for topic in Topic.values if topic in values["topics"]],
        **{name: values[name] for name in ("scope", "namespace", "wait_minutes")},
        language=values.get("language") or translation.get_language(),
    )
    _narrow(subscription, access_of(holder), values["cluster"])
    with atomic_with_lock(_LOCK):
        if Subscription.objects.filter(user=subscription.user, team=team).count() >= MOST_SUBSCRIPTIONS:
            message = _("There are %(count)d subscriptions already, which is the limit.")
            raise refusal("", message % {"count": MOST_SUBSCRIPTIONS}, "too-many")
        subscription.save()
        access.audit("subscription.create", str(subscription), after=_audited(subscription))
    return subscription


def _channel_for(access: Access, holder: User | Team, name: str) -> Channel:
    channel = channels_for(holder).filter(name=name).first()
    if channel is None:
        message = _("There is no channel called “%(name)s” for %(holder)s. An administrator says whose a channel is.")
        raise refusal("channel", message % {"name": name, "holder": holder})
    if channel.is_email and isinstance(holder, User) and not holder.email:
        raise refusal("channel", _("You have no e-mail address. An administrator can set one."))
    return channel


def _narrow(subscription: Subscription, holder: Access, cluster_name: str) -> None:
    """Refuses one that could never be sent, so that nobody waits for it."""
    clusters = list(holder.clusters().filter(name=cluster_name) if cluster_name else holder.clusters())
    names = {"name": cluster_name, "holder": holder.name, "namespace": subscription.namespace}
    if cluster_name and not clusters:
        raise refusal("cluster", _("There is no cluster called “%(name)s” on which %(holder)s has a role.") % names)
    subscription.cluster = clusters[0] if cluster_name else None
    namespace = subscription.namespace
    reached = [item for item in clusters if holder.can(Role.VIEWER, item, namespace)] if namespace else []
    if reached and all(missing_namespaces(item, [namespace]) for item in reached):
        raise Refused([no_such_namespace(namespace, "namespace")])
    if holder.is_administrator:
        return
    if namespace and not reached:
        raise refusal("namespace", _("%(holder)s has no role in the namespace %(namespace)s.") % names)
    if subscription.topics == [Topic.ADDON_DEGRADED] and not any(holder.can(Role.VIEWER, item) for item in clusters):
        raise refusal("topics", _("To hear of add-ons, %(holder)s needs a role on a whole cluster.") % names)


def unsubscribe(access: Access, subscription: Subscription) -> None:
    subscription = find_subscription(access, subscription.pk)
    with transaction.atomic():
        access.audit("subscription.delete", str(subscription), before=_audited(subscription))
        subscription.delete()


def _audited(subscription: Subscription) -> dict[str, Any]:
    names = ("topics", "scope", "namespace", "wait_minutes", "language")
    return {"cluster": str(subscription.cluster or ""), **{name: getattr(subscription, name) for name in names}}


def visible_deliveries(access: Access) -> QuerySet[Delivery]:
    """Of a team's mails, a member sees only their own."""
    every = Delivery.objects.select_related("channel", "user", "event__cluster")
    every = every.defer("event__findings", "event__masked_findings")
    if access.is_administrator:
        return every
    served = Delivery.objects.filter(user=None, subscriptions__in=visible_subscriptions(access))
    return every.filter(Q(user=access.user) | Q(pk__in=served.values("pk")))
