"""What learns: architectures, layouts of gates, and their readout."""
