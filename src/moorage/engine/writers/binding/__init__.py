"""From a placement to a bound pod: claims, the binding, and the way back to the queue."""
