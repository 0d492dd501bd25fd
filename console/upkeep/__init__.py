"""Running the console itself: backups, key rotation, heartbeats, metrics and `raydeck doctor`."""
