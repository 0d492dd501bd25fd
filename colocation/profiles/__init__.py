"""ClusterColocationProfiles, by which Koordinator's webhook gives new pods a QoS class and a priority."""
