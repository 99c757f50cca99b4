"""Where traces arrive, and where their operator reads them."""
