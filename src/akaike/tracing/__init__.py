"""What can be learnt from a traced function, and a safer way to run it."""
