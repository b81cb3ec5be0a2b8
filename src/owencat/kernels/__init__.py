"""Compiled code: numbers in, numbers out."""
