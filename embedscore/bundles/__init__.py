"""From a model's name to its bundle: the catalog, the cache and the stored format."""
