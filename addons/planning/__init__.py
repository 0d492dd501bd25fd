"""Previewing a change to an add-on: checks against the cluster, diffs and drift."""
