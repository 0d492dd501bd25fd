"""Changing a workload's QoS class and priority, and resizing its running pods."""
