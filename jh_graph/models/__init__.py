"""From a name or an object to a model for each role."""
