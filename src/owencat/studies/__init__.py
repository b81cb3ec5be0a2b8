"""Many people at once: simulation, replay, scoring and comparison."""
