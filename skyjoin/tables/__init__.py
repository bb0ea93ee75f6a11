"""Reading tiled tables, stored or HATS: their leaves, their margins, and the rows near some rows."""
