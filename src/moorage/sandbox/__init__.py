"""How does a real control plane run on this machine?"""
