"""Plausible values: draws from each person's posterior, under a population fitted to the people."""
