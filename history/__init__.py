"""What was observed and found, stored and queried."""
