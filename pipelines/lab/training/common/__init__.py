"""What every recipe shares. It knows no pipeline."""
