"""What follows from a maximum. Everything here returns arrays."""
