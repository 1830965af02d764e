"""Time as a resource: when the first in line will start, and who may go around it meanwhile."""
