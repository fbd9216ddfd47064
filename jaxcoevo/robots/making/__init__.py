"""What users write: a robot, an arena and a task, each checked before anything compiles."""
