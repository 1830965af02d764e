"""What would the production engine do with this workload? `moorage simulate` asks it on virtual time."""
