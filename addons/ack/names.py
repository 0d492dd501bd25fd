"""The names of ACK's own workloads, ConfigMaps and kinds."""

from console.kube.kinds import Kind

ADDON = "koordinator"
SYSTEM = "kube-system"
OLD_CONFIG, NEW_CONFIG = "ack-slo-manager-config", "ack-slo-config"
KOORDLET = "ack-koordlet"
MANAGERS = frozenset({"ack-slo-manager", "ack-koord-manager"})
RESOURCE_CONTROLLER = "resource-controller"
CGROUPS = Kind("resources.alibabacloud.com/v1alpha1", "Cgroups", "cgroups")
