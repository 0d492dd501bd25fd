"""Job history: recording each run, saving its logs and diagnosis before the cluster loses them, and showing it."""
