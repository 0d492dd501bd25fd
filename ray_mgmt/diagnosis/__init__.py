"""Why a Ray object is stuck or has failed.

The watcher (`follower`) gathers `facts` from the mirror in `rounds`, applies the pure `rules` and stores the `causes`.
What the mirror does not hold, such as a log's end, the rules request as `probes`. Pages read the result by `queries`.
"""
