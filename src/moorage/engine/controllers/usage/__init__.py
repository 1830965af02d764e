"""What follows from usage: the order of the line, spent budgets, and picking up after a restart."""
