"""The watcher process, which leases clusters and runs the mirror's reflectors and followers for each."""
