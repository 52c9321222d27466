"""Loops of writes. They are judged by what changes and for how long, and only then by how fast."""
