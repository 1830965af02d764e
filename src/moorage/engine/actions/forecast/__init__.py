"""When each waiting job will start, if no other job comes and the predictions hold. It decides nothing."""
