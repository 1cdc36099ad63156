"""Studies: arms by seeds, resumable, with a paired interval and a verdict on each gain."""
