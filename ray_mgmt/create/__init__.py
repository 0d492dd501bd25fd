"""Creating Ray objects from a form, YAML or a template, with their uploaded code, Secrets and volumes."""
