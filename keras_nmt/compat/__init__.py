"""Every use of a private API of another library."""
