"""Who is acting, and what they may do. Every page, route, socket and action asks here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Self

from django.conf import settings
from django.contrib.auth import get_user
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.functional import cached_property

from console.accounts.client_address import address_of
from console.accounts.models import ApiToken, AuditRecord, Grant, User
from console.accounts.reserved_namespaces import why_closed
from console.accounts.roles import Role
from console.clusters.models import Cluster, name_or_former_name
from console.core import messages
from console.core.messages import gettext as _
from console.core.problems import Forbidden, Missing

# A namespace, an object in one, or a request for either. Such a record is the namespace's, whatever role it needed.
_TARGET_NAMESPACE = re.compile(r"(?:Namespace/|[A-Z]+ \S*?/clusters/[^/]+/namespaces/|(?=[a-z0-9-]+/[A-Z]))([^/]+)")


@dataclass(frozen=True)
class Access:
    """A caller and their permissions. It reads their grants once, so make a new one for each request."""

    name: str
    user: User | None
    is_administrator: bool
    request_line: str = ""
    address: str = ""
    token: ApiToken | None = None
    session_key: str | None = field(default=None, repr=False)

    @classmethod
    def of_user(cls, user: User, **details: Any) -> Self:
        return cls(user.username, user, user.is_superuser, **details)

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        user = request.user
        if not isinstance(user, User):
            raise Forbidden(_("Sign in first."))
        return cls.of_user(
            user,
            request_line=f"{request.method} {request.path}",
            address=address_of(request),
            token=getattr(request, "auth", None),
            session_key=request.session.session_key,
        )

    @classmethod
    def of_session(cls, session_key: str | None) -> Self | None:
        """For connections that outlive a request: None once the session has ended or the user is disabled."""
        request = HttpRequest()
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
        user = get_user(request)
        return cls.of_user(user, session_key=session_key) if isinstance(user, User) else None

    @classmethod
    def of_token(cls, token_id: int) -> Self | None:
        """For connections that outlive a request: None once the token has stopped working."""
        token = ApiToken.objects.select_related("user").filter(pk=token_id).first()
        return cls.of_user(token.user, token=token) if token and not token.refusal else None

    @classmethod
    def system(cls, name: str) -> Self:
        """The console acting by itself, or someone at its command line."""
        return cls(f"[{name}]", None, is_administrator=True)

    def afresh(self) -> Self | None:
        """The same caller with the rights that they have now."""
        now = self.of_token(self.token.pk) if self.token else self.of_session(self.session_key)
        return now and replace(now, request_line=self.request_line, address=self.address)

    @cached_property
    def grants(self) -> list[Grant]:
        held = Q(user=self.user) | Q(team__members=self.user)
        return list(Grant.objects.filter(held).distinct().order_by("pk")) if self.user else []

    def clusters(self) -> QuerySet[Cluster]:
        if self.is_administrator:
            return Cluster.objects.all()
        return Cluster.objects.filter(pk__in=[grant.cluster_id for grant in self.grants])

    def cluster(self, name: str) -> Cluster:
        cluster = self.clusters().filter(name_or_former_name(name)).first()
        if cluster is None:
            if hidden := Cluster.objects.filter(name_or_former_name(name)).first():
                self.audit(f"needs.{Role.VIEWER}", self.request_line, cluster=hidden, refused=True)
            raise Missing(_("There is no cluster called “%(name)s”, or you have no role on it.") % {"name": name})
        return cluster

    def namespaces(self, cluster_id: int, role: Role = Role.VIEWER) -> set[str] | None:
        """The namespaces in which the caller holds the role. None means the whole cluster."""
        if self.is_administrator:
            return None
        held = {
            grant.namespace
            for grant in self.grants
            if grant.cluster_id == cluster_id and Role(grant.role).includes(role)
        }
        return None if "" in held else held

    def can(self, role: Role, cluster: Cluster | None = None, namespace: str = "") -> bool:
        """With no namespace, the role must be held on the whole cluster."""
        if self.is_administrator or cluster is None:
            return self.is_administrator
        held = self.namespaces(cluster.pk, role)
        if held is None:
            return True
        # Asked each time, since an add-on may have moved in after the grant was made.
        return namespace in held and (role == Role.VIEWER or not why_closed(cluster, namespace))

    def can_somewhere(self, role: Role, cluster: Cluster) -> bool:
        return self.namespaces(cluster.pk, role) != set()

    def require(self, role: Role, cluster: Cluster | None = None, namespace: str = "") -> None:
        """Call it outside a transaction, or the record of the refusal is rolled back with it."""
        if self.can(role, cluster, namespace):
            return
        names = {"role": role.label, "cluster": cluster, "namespace": namespace}
        if cluster is None:
            message = _("Only an administrator may do this.")
        elif not namespace and role == Role.DEVELOPER:
            message = _("This needs the developer role in a namespace of the cluster %(cluster)s.") % names
        elif not namespace:
            message = _("This needs the %(role)s role on the whole cluster %(cluster)s.") % names
        elif namespace in (self.namespaces(cluster.pk, role) or ()):
            message = messages.join(why_closed(cluster, namespace) or "", _("Only an operator may work there."))
        else:
            message = _("This needs the %(role)s role in the namespace %(namespace)s.") % names
        self.audit(f"needs.{role}", self.request_line, cluster=cluster, namespace=namespace, refused=True)
        raise Forbidden(message)

    def require_somewhere(self, role: Role, cluster: Cluster) -> None:
        """For a request whose namespace is known only once its body is read."""
        if not self.can_somewhere(role, cluster):
            self.require(role, cluster)

    def audit_not_found(self, route: Mapping[str, str]) -> None:
        """Audits a request that was answered with 404, if its namespace is not the caller's."""
        cluster = (
            self.clusters().filter(name_or_former_name(route.get("cluster", ""))).first()
            if "namespace" in route
            else None
        )
        if cluster and not self.can(Role.VIEWER, cluster, route["namespace"]):
            self.audit(
                f"needs.{Role.VIEWER}", self.request_line, cluster=cluster, namespace=route["namespace"], refused=True
            )

    def require_writing(self) -> None:
        if self.token and self.token.read_only:
            self.audit("needs.writing", self.request_line, after={"token": self.token.name}, refused=True)
            raise Forbidden(_("This token is read-only."))

    def visible(self, *clusters: int) -> Q:
        """Narrows rows that have a `cluster` and a `namespace` to those the user may see, on these clusters or all."""
        if self.is_administrator:
            return Q(cluster__in=clusters) if clusters else Q()
        allowed = Q(pk__in=[])
        for cluster_id in clusters or {grant.cluster_id for grant in self.grants}:
            held = self.namespaces(cluster_id)
            allowed |= Q(cluster=cluster_id) if held is None else Q(cluster=cluster_id, namespace__in=held)
        return allowed

    def audit(
        self,
        action: str,
        target: str,
        *,
        cluster: Cluster | None = None,
        namespace: str = "",
        before: Any = None,
        after: Any = None,
        refused: bool = False,
    ) -> None:
        """Call it in the transaction of the change. Nothing secret may go in."""
        # Other targets can have the same form: a token's is `user/name`.
        may_name_namespace = cluster is not None or target == self.request_line
        if not namespace and may_name_namespace and (named := _TARGET_NAMESPACE.match(target)):
            namespace = named[1]
        AuditRecord.objects.create(
            actor=self.name,
            address=self.address,
            action=action,
            target=target,
            cluster=cluster.name if cluster else "",
            namespace=namespace[:63],
            before=before,
            after=after,
            refused=refused,
        )
