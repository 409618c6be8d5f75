"""How far two takes of an unchanged eye differ."""
