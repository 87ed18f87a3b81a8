"""Our commands beside their peers, measured in one run."""
