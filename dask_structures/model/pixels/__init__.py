"""Models whose site is a pixel: local structure, after Goswami, Kalkan and Krüger."""
