"""Models whose site is a block: man-made structure, after Kumar and Hebert."""
