"""Links and objects, and how they follow a table that changes."""
