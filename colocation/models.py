from colocation.policy.models import PolicyRevision
from colocation.priorities.models import AllowedPriorityClass
from colocation.profiling.models import ContainerProfile, ProfileDay, Profiling
from colocation.usage.models import Eviction, UsagePoint

__all__ = [
    "AllowedPriorityClass",
    "ContainerProfile",
    "Eviction",
    "PolicyRevision",
    "ProfileDay",
    "Profiling",
    "UsagePoint",
]
