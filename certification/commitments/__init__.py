"""Buyers' private, signed receipts for the verdict that a deal relied on."""
