"""Tables and plots of plain results."""
