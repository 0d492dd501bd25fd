"""Ray on Kubernetes: creating, changing and watching KubeRay's RayClusters, RayJobs and RayServices."""
