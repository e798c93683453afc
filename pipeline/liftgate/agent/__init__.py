"""What runs inside the user's service."""
