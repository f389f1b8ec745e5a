"""Comparing methods over training runs and tasks."""
