"""Where Django looks for formats. Those in settings lose to the locale's own."""
