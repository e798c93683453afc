"""The shadow tee, and the process in which its candidate runs."""
