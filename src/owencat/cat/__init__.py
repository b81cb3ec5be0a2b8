"""Adaptive testing itself: the bank, the design, an attempt and the step."""
