"""Running Ray's workers on the capacity that Koordinator reclaims: the switch, its report, and repairs."""
