"""What each architecture can reach. Nothing here runs a circuit."""
