"""Converting between a manifest and the create form's values, keeping whatever the form does not show."""
