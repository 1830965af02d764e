"""How does the scheduler run as a process?"""
