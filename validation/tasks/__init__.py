"""Checks and fits for any task that has the setting `world`, and so for any robot."""
