"""What every stage does around training."""
