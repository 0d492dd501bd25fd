"""The network test's form, and the state of a cluster's isolation as its page and the API show it."""

from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.web.forms.serializers import Schema
from ray_mgmt.isolation.applying import Policies, PolicyState
from ray_mgmt.isolation.enforcement import Enforcement, enforcement_of


class NetworkTest(Schema):
    image = serializers.RegexField(
        r"^[!-~]+\Z",
        label=_("Image"),
        max_length=500,
        required=False,
        allow_blank=True,
        help_text=_("Any with Python. Leave it empty for the default Ray image."),
    )


@dataclass(frozen=True)
class NamespacePolicies:
    namespace: str
    state: str
    """applied, pending or failed."""
    problem: str


@dataclass(frozen=True)
class Isolation:
    enforcement: Enforcement
    admission_policy: PolicyState
    network_policies: list[NamespacePolicies]

    @classmethod
    def of(cls, access: Access, cluster: Cluster) -> "Isolation":
        access.require(Role.OPERATOR, cluster)
        policies = Policies(cluster)
        states = {name: policies.network_state(name) for name in policies.namespaces}
        namespaces = [NamespacePolicies(name, found.state, found.problem) for name, found in states.items()]
        return cls(enforcement_of(cluster), policies.admission_state, namespaces)

    @property
    def has_failed(self) -> bool:
        return "failed" in {self.admission_policy.state, *(item.state for item in self.network_policies)}
