"""What a column is in any format: its name, type, unit, coordinate system and shapes."""
