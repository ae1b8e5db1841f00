"""Variables, problems, points, the algorithm protocol and errors."""
