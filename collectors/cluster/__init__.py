"""Lists and watches an API server."""
