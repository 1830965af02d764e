"""What happens next? Events come in, commands go out, and time is an argument."""
