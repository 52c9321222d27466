"""`loopscope demo`: recordings that play through the real pipeline as one cluster."""
