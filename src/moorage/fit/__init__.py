"""Where can it go?"""
