"""Blueprints, and the shadow tests that keep them."""
