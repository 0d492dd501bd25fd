"""Who is told of an event, and how much. Asked when it is found, and again at each attempt to send it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from console.accounts.access import Access
from console.accounts.models import Grant, Team, User
from console.accounts.roles import Role
from ray_mgmt.notifications.models import CONDITIONS, Channel, ChannelKind, Event, Scope, Subscription, Topic


class Destination(NamedTuple):
    channel_id: int
    user_id: int | None
    """For e-mail."""


@dataclass(frozen=True)
class TeamAccess(Access):
    """What the team's own grants allow, without what its members hold besides."""

    team: Team | None = None

    @cached_property
    def grants(self) -> list[Grant]:
        return list(Grant.objects.filter(team=self.team))


def access_of(holder: User | Team) -> Access:
    if isinstance(holder, User):
        return Access.of_user(holder)
    return TeamAccess(holder.name, None, is_administrator=False, team=holder)


def channels_for(holder: User | Team) -> QuerySet[Channel]:
    """Those that the holder may subscribe on."""
    unowned = Q(user=None, team=None)
    for_everyone = unowned & Q(kind=ChannelKind.EMAIL)
    if isinstance(holder, Team):
        return Channel.objects.filter(for_everyone | Q(team=holder))
    own = Q(user=holder) | Q(team__in=holder.teams.all())
    return Channel.objects.filter(own | (unowned if holder.is_superuser else for_everyone))


def _is_reachable(user: User) -> bool:
    return user.is_active and not user.is_suspended


class Subscriber:
    """A subscription with its holder's rights. It reads them once, so make a new one for each use."""

    def __init__(self, subscription: Subscription) -> None:
        self.subscription = subscription
        holder = subscription.user or subscription.team
        assert holder
        self._holder = holder
        self._roles: dict[tuple[Role, int, str], bool] = {}

    def may_want(self, event: Event) -> bool:
        """Like `wants`, but for the event's owner, which is not known until it is described."""
        wanted = self.subscription
        topics = {event.topic, Topic.JOB_ENDED} if event.topic == Topic.JOB_FAILED else {event.topic}
        return (
            not topics.isdisjoint(wanted.topics)
            and (event.at >= wanted.since or event.topic in CONDITIONS)
            and wanted.cluster_id in {None, event.cluster_id}
            and (wanted.namespace in {"", event.namespace} or event.topic == Topic.ADDON_DEGRADED)
            and (event.topic != Topic.JOB_WAITING or event.wait_minutes == wanted.wait_minutes)
            and bool(self.destinations)
            and self._holds(Role.VIEWER, event)
        )

    def wants(self, event: Event) -> bool:
        """An add-on has no owner, so the scope does not apply to it."""
        return self.may_want(event) and (
            self.subscription.scope == Scope.ALL
            or event.topic == Topic.ADDON_DEGRADED
            or any(user.username == event.owner for user in self._people)
        )

    def sees_secrets(self, event: Event) -> bool:
        """Only in a mail to one person. Anyone may be in a chat room, or behind a webhook."""
        return self.subscription.channel.is_email and self._holds(Role.DEVELOPER, event)

    @cached_property
    def destinations(self) -> set[Destination]:
        channel, holder = self.subscription.channel, self._holder
        if isinstance(holder, User) and not _is_reachable(holder):
            return set()
        if not channels_for(holder).filter(pk=channel.pk).exists():
            return set()
        if not channel.is_email:
            return {Destination(channel.pk, None)}
        # One who subscribed themselves is shown that their address is missing. A team's member is just left out.
        readers = (user for user in self._people if _is_reachable(user) and (user.email or user is holder))
        return {Destination(channel.pk, user.pk) for user in readers}

    @cached_property
    def _people(self) -> list[User]:
        return [self._holder] if isinstance(self._holder, User) else list(self._holder.members.all())

    @cached_property
    def _accesses(self) -> list[Access]:
        """A team's room gets nothing that only the member who subscribed may see."""
        channel = self.subscription.channel
        room = None if channel.is_email else channel.team
        return [access_of(holder) for holder in {self._holder, room} if holder]

    def _holds(self, role: Role, event: Event) -> bool:
        key = role, event.cluster_id, event.namespace
        if key not in self._roles:
            self._roles[key] = all(access.can(role, event.cluster, event.namespace) for access in self._accesses)
        return self._roles[key]


def subscribers() -> list[Subscriber]:
    return list(_subscribers(Subscription.objects.all()))


def subscribers_at(destination: Destination) -> list[Subscriber]:
    """People before teams, since the first one's language is used."""
    found = Subscription.objects.filter(channel=destination.channel_id)
    if user := destination.user_id:
        found = found.filter(Q(user=user) | Q(team__in=Team.objects.filter(members=user)))
    reaching = (item for item in _subscribers(found) if destination in item.destinations)
    return sorted(reaching, key=lambda item: item.subscription.user_id is None)


def _subscribers(found: QuerySet[Subscription]) -> Iterator[Subscriber]:
    return map(Subscriber, found.select_related("user", "team", "channel__team"))


def destinations_of(event: Event, among: Iterable[Subscriber]) -> set[Destination]:
    return {destination for item in among if item.wants(event) for destination in item.destinations}
