"""LINE: first- and second-order graph embedding (Tang and others, 2015)."""
