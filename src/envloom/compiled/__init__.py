"""Runs the methods of dynamics, the score and stages as machine code, over rows of memory."""
