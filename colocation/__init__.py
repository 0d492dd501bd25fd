"""Koordinator's features: lending idle capacity to batch work, and the policy, quotas and usage that go with it."""
