"""What each framework's lines mean, one module to a framework."""
