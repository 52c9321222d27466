"""Everything that a collector can tell the engine. A recording is a sequence of these."""
