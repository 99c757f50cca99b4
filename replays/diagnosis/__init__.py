"""Why runs failed, and what would fix them."""
