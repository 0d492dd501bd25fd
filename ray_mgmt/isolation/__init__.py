"""Keeping namespaces apart: NetworkPolicies, the autoscaler's admission policy, and a test of their enforcement."""
