"""Background work that looks at many pods. No action imports another."""
