"""Live updates: hints over WebSockets that tell open pages to reload a part, and the throttle on those reloads."""
