"""Running evolution on a machine, for any domain: devices, tiles, run folders and progress."""
