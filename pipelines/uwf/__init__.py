"""Ultra-widefield colour images."""
