"""Calibration of several abilities: batteries, confirmatory models and bifactor models."""
