"""The visq command and all that it runs."""
