"""From predictions and signals to results."""
