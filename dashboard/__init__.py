"""Pages, charts, the WebSocket and the REST API."""
