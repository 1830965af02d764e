"""What is booked where, and asking what would be if that changed."""
