"""The standing cast: one user for each role on a cluster, and one with none."""

PASSWORD = "a long test password"
GRANTS = {
    "operator": ("operator", ""),
    "cluster-viewer": ("viewer", ""),
    "developer": ("developer", "team-a"),
    "viewer": ("viewer", "team-a"),
    "outsider": None,
}


def make_cast(cluster_name):
    """Runs inside Django. Returns each user's API token, the administrator's too."""
    from django.contrib.auth.hashers import make_password

    from console.accounts.access import Access
    from console.accounts.models import Grant, User
    from console.accounts.sign_in_links import ensure_first_user
    from console.accounts.tokens import create_token
    from console.clusters.models import Cluster

    ensure_first_user()
    for name, grant in GRANTS.items():
        user = User.objects.create(username=name)
        if grant:
            Grant.objects.create(
                user=user, cluster=Cluster.objects.get(name=cluster_name), role=grant[0], namespace=grant[1]
            )
    User.objects.update(password=make_password(PASSWORD))
    return {user.username: create_token(Access.system("test"), user, "test")[1] for user in User.objects.all()}
