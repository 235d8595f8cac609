"""Which cells of a row hold what: by their names, by paths, or as other tools write them."""
