"""ROOT files, layouts, friends and provenance: the only user of uproot."""
