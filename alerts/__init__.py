"""Routes findings to the people who should hear of them."""
