"""What the scheduler remembers: who has used how much, and how long their pods ran."""
