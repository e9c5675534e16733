"""What runs only in the component's own Python."""
