"""What `init` sets up on day one."""
