"""The recruitment study: its `settings`, the `study` that runs it, and its `report`."""
