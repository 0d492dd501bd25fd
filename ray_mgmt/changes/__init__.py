"""Changing Ray objects that exist: scaling, editing, suspending, stopping, replacing pods and deleting."""
