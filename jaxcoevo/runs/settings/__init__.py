"""Read, merge and check the settings of a job in any domain."""
