"""One overview and one list of jobs, across all the clusters that a user has a role on."""
