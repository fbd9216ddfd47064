"""What robots sense and tell each other, as pure functions of the poses. Robots come first."""
