"""What did the administrator write?"""
