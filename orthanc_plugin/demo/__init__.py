"""Sample images, and sending them as a device would."""
