"""Result folders, reports and comparisons, as every application writes them."""
