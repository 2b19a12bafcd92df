"""Rendered scenes whose labels are exact, for the demo and the shipped `local` model."""
