"""Ray's part of a cluster's first page: activity, reserved resources, idle clusters, the checklist and metrics."""
