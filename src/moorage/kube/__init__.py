"""How do we talk to an API server?"""
