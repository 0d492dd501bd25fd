"""Helpers that need no app of ours: settings from the environment, keys, errors, findings, messages and YAML."""
