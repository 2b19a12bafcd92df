"""The functions and result objects of the Python interface."""
