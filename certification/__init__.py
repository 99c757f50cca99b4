"""What is promised, and to whom."""
