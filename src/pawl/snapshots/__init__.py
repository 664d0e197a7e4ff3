"""Records what calls changed, and puts it back."""
