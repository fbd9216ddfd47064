"""Pictures of arenas and episodes."""
