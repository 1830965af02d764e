"""What jobs does this log hold? Readers for the Standard Workload Format and for a CSV of jobs."""
