"""Each suite is a function from the settings to tables."""
