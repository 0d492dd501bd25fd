from ray_mgmt.history.unfinished_jobs import unfinished_jobs


def test_jobs_submitted_straight_to_ray_count_until_they_end(cluster, make_run):
    direct = {"origin": "submitted", "ray_cluster": "shared", "ended_at": None}
    make_run(name="running", **direct)
    make_run(name="notebook", **direct | {"origin": "script"})
    make_run(name="ended", origin="submitted", ray_cluster="shared")
    make_run(name="on-another", **direct | {"ray_cluster": "other"})
    make_run(name="in-another", **direct, namespace="team-b")
    assert unfinished_jobs(cluster, "team-a", ["shared"]) == ["notebook", "running"]
