"""Records, spans and tags, pieces and offsets, with what every room needs. The standard library alone."""
