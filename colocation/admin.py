from django.contrib import admin

from colocation.models import AllowedPriorityClass, ContainerProfile, Eviction, PolicyRevision, Profiling, UsagePoint
from colocation.profiling.models import ProfileDay
from console.web.pages.model_admin import ReadOnlyAdmin


@admin.register(PolicyRevision)
class PolicyRevisionAdmin(ReadOnlyAdmin[PolicyRevision]):
    list_display = ["cluster", "number", "saved_by", "saved_at"]
    list_filter = ["cluster"]
    search_fields = ["saved_by"]
    details = ("policy",)


@admin.register(AllowedPriorityClass)
class AllowedPriorityClassAdmin(ReadOnlyAdmin[AllowedPriorityClass]):
    list_display = ["name", "cluster", "namespace"]
    list_filter = ["cluster"]
    search_fields = ["name", "namespace"]


@admin.register(UsagePoint)
class UsagePointAdmin(ReadOnlyAdmin[UsagePoint]):
    list_display = ["cluster", "node", "at", "step"]
    list_filter = ["cluster", "step"]
    search_fields = ["node"]
    details = ("means",)


@admin.register(Eviction)
class EvictionAdmin(ReadOnlyAdmin[Eviction]):
    list_display = ["pod", "cluster", "namespace", "node", "cause", "at"]
    list_filter = ["cluster", "cause"]
    search_fields = ["pod", "namespace", "node"]


@admin.register(Profiling)
class ProfilingAdmin(ReadOnlyAdmin[Profiling]):
    list_display = ["cluster", "enabled", "buffer_percent", "source", "sampled_at"]
    list_filter = ["enabled"]
    search_fields = ["cluster__name"]
    details = ("namespaces", "problem")


@admin.register(ContainerProfile)
class ContainerProfileAdmin(ReadOnlyAdmin[ContainerProfile]):
    list_display = ["name", "kind", "container", "cluster", "namespace", "rounds", "last_at"]
    list_filter = ["cluster", "kind"]
    search_fields = ["name", "namespace"]
    details = ("group", "hours", "cpu", "memory", "oom_at", "oom_memory")


@admin.register(ProfileDay)
class ProfileDayAdmin(ReadOnlyAdmin[ProfileDay]):
    list_display = ("profile", "day")
    list_filter = ["profile__cluster", "day"]
    search_fields = ["profile__name", "profile__namespace"]
    details = ("cpu", "memory", "hours")
