"""The match kernel: the compiled indexes that propose pairs, and the tests that decide them."""
