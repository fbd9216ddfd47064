"""Engines move any number of robots by their wheel speeds. `base` says what one provides."""
