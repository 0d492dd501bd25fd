"""A job's uploaded code: unpacking and filtering it, storing it, and sending it as ConfigMaps."""
