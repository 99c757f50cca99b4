"""A sample programme that needs no key and no network."""
