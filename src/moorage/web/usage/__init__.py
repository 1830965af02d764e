"""What has been used over time, and how much of each budget that is."""
