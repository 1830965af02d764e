"""What would happen on a cluster that exists only in memory?"""
