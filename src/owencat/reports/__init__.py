"""Plots, and self-contained pages to hand on."""
