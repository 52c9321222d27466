"""From what the engine puts out to rows, a batch at a time."""
